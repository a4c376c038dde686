package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

func asking(request string) string {
	return fmt.Sprintf("metadata: {annotations: {%s: '%s'}}", api.AnnotationNetwork, request)
}

func (w *world) claimAsking(name, request string) {
	w.create("SandboxClaim", name, asking(request)+", "+spec("warmPoolRef: {name: pool}"))
}

// answered waits for the controller's answer to a request, and returns what the claim's Sandbox then has.
func (w *world) answered(claim, request, words string) string {
	w.Helper()
	await(w, claim, func(c *extensions.SandboxClaim) bool {
		answer := meta.FindStatusCondition(c.Status.Conditions, api.ConditionNetworkApplied)
		return answer != nil && strings.HasPrefix(answer.Message, egresswire.AnswerPrefix(request)) && strings.Contains(answer.Message, words)
	})
	return w.served(claim).Annotations[api.AnnotationNetwork]
}

func TestAClaimGetsTheHostsThatItsPolicyOffersAndStaysWarm(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec(`egress: {onRequest: {domains: [{name: "*.example.test"}]}}`))
	w.template(plainPod)
	w.pool(1)
	spare := w.warm(1)[0]
	fence := await[corev1.Pod](w, spare.Name).Labels[api.LabelFence]

	w.claimAsking("greedy", `{"allow":["example.org"]}`)
	w.stuck("greedy", api.ReasonNetworkRefused, "--on-request 'example.org'")
	w.remove("SandboxClaim", "greedy")
	const first, tooMuch, second = `{"allow":["a.example.test"],"deny":["*"]}`, `{"allow":["*"]}`, `{"allow":["a.example.test","example.org"]}`
	w.claimAsking("chat", first)
	w.equal("the settings", w.answered("chat", first, "in force"), first)
	w.equal("the spare and its fence", []string{w.served("chat").Name, await[corev1.Pod](w, spare.Name).Labels[api.LabelFence]}, []string{spare.Name, fence})

	w.patch("SandboxClaim", "chat", asking(tooMuch))
	w.equal("after a refusal", w.answered("chat", tooMuch, "does not offer *"), first)
	w.claimIs("chat", "Ready=True", "NetworkApplied=False")

	// An entry that the policy has withdrawn does not stand in the way of a new one.
	w.patch("SandboxPolicy", "default", spec(`egress: {onRequest: {domains: [{name: example.org}]}}`))
	w.patch("SandboxClaim", "chat", asking(second))
	w.equal("after an edit", w.answered("chat", second, "in force"), second)
	w.settle()
}

func TestDenyingHostsClosesThePolicysDirectWaysOut(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec(`egress: {domains: [{name: a.example.test}]}`))
	w.template(plainPod)
	w.pool(1)
	early := w.warm(1)[0].Name
	w.claimAsking("early", `{"deny":["*"]}`)
	w.equal("the claim under a policy with no range", w.served("early").Name, early)

	w.patch("SandboxPolicy", "default", spec(`egress: {cidrs: [{cidr: 198.51.100.0/24}]}`))
	narrowed := await[networkingv1.NetworkPolicy](w, "paddock-default-narrowed")
	w.equal("what the narrow fence opens", len(narrowed.Spec.Egress), 0)
	w.eventually(func() error { return unless(w.selects(narrowed, early), "the earlier claim has kept its fence") })

	w.warm(1)
	w.claimAsking("later", `{"deny":["*"]}`)
	w.equal("the claim under a policy with one", launchType(w.served("later")), api.LaunchCold)
	shared := await[networkingv1.NetworkPolicy](w, "base-network-policy")
	w.equal("its fences", []bool{w.selects(narrowed, "later"), w.selects(shared, "later")}, []bool{true, false})
	w.patch("SandboxClaim", "later", "metadata: {annotations: {"+api.AnnotationNetwork+": null}}")
	w.eventually(func() error { return unless(w.selects(shared, "later"), "the claim has not got its ranges back") })
}

func TestATemplatesOwnRulesTakeNoRequest(t *testing.T) {
	w := shared(t)
	w.template(plainPod, "networkPolicy: {egress: [{ports: [{port: 443}]}]}")
	w.pool(0)
	w.claimAsking("job", `{"deny":["*"]}`)
	w.stuck("job", api.ReasonNetworkRefused, "rules of its own")
}
