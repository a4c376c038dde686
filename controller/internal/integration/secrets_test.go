package integration

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

func TestAClaimGetsOnlyTheSecretsThatItsPolicyOffersAndStaysWarm(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec(`egress: {onRequest: {domains: [{name: a.example.test, secrets: [{name: llm}]}, {name: b.example.test}]}}`))
	w.template(plainPod)
	w.pool(1)
	spare := w.warm(1)[0].Name

	w.claimAsking("greedy", `{"secrets":["database"]}`)
	w.stuck("greedy", api.ReasonNetworkRefused, "does not offer the secret database")
	w.remove("SandboxClaim", "greedy")
	const offered = `{"secrets":["llm"]}`
	const elsewhere = `{"secrets":["llm"],"headers":[{"host":"b.example.test","name":"Authorization","secret":"llm"}]}`
	w.claimAsking("chat", offered)
	w.equal("the settings", w.answered("chat", offered, "in force"), offered)
	w.equal("the sandbox", w.served("chat").Name, spare)
	w.patch("SandboxClaim", "chat", asking(elsewhere))
	w.equal("after a refusal", w.answered("chat", elsewhere, "does not offer the secret llm for b.example.test"), offered)
}

func TestCompiledPoliciesAreRepairedAndPruned(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "special", allowing("a.example.test"))
	w.create("Sandbox", "bare", underPolicy("special")+spec(plainPod))
	w.reaches("bare", "a.example.test")
	fence := await[corev1.Pod](w, "bare").Labels[api.LabelFence]

	w.patch("CompiledPolicy", fence, spec("domains: [{name: b.example.test}]"))
	w.reaches("bare", "a.example.test")
	w.must(admin.Delete(ctx, await[v1alpha1.CompiledPolicy](w, fence)))
	w.reaches("bare", "a.example.test")

	w.create("CompiledPolicy", "stray", spec("publicInternet: true"))
	w.gone("CompiledPolicy", "stray")
	w.remove("SandboxPolicy", "special")
	w.gone("CompiledPolicy", fence)
}

func TestAPathRuleThatCanMatchNothingIsReportedAndStillBindsItsHost(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec(`egress: {domains: [{name: a.example.test, paths: [{name: climb, path: /a/../b}]}]}`))
	w.sandbox("bare", plainPod)
	await(w, "default", func(p *v1alpha1.SandboxPolicy) bool {
		return has(p.Status.Conditions, "Ready=False/EntriesLeftOut") && strings.Contains(p.Status.Conditions[0].Message, "The rule climb")
	})
	await(w, await[corev1.Pod](w, "bare").Labels[api.LabelFence], func(p *v1alpha1.CompiledPolicy) bool {
		return len(p.Spec.Domains) == 1 && len(p.Spec.Domains[0].Paths) == 1
	})
}
