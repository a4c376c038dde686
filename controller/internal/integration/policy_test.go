package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

func allowing(domain string) string { return spec(`egress: {domains: [{name: "` + domain + `"}]}`) }

func underPolicy(policy string) string {
	return "metadata: {annotations: {" + api.AnnotationPolicy + ": " + policy + "}}, "
}

// reaches waits until the compiled policy of a pod's fence allows exactly these domains.
func (w *world) reaches(pod string, want ...string) {
	w.Helper()
	w.eventually(func() error {
		var policy v1alpha1.CompiledPolicy
		w.must(client.IgnoreNotFound(admin.Get(ctx, w.key(await[corev1.Pod](w, pod).Labels[api.LabelFence]), &policy)))
		var got []string
		for _, domain := range policy.Spec.Domains {
			got = append(got, domain.Name)
		}
		return unless(slices.Equal(got, want), "%s reaches %v, want %v", pod, got, want)
	})
}

func TestOnePolicyAppliesAndEditsReachRunningSandboxes(t *testing.T) {
	w := exclusive(t)
	w.start(faults{}, `--default-policy={"egress":{"domains":[{"name":"release.example.test"}]}}`)
	w.template(plainPod)
	w.coldClaim("job")
	w.sandbox("bare", plainPod)
	w.create("Sandbox", "named", underPolicy("special")+spec(plainPod))
	uid := await[corev1.Pod](w, "job").UID
	w.reaches("job", "release.example.test")
	w.reaches("bare", "release.example.test")

	w.create("SandboxPolicy", "default", allowing("Team.Example.Test."))
	w.reaches("job", "team.example.test")
	w.reaches("bare", "team.example.test")
	w.sandboxIs("named", "Ready=True", "PolicyMissing=True/PolicyNotFound")
	w.reaches("named")

	w.patch("SandboxTemplate", "base", underPolicy("special")+spec(plainPod))
	w.coldClaim("later")
	w.claimIs("later", "Ready=True", "PolicyMissing=True")
	w.reaches("later")
	w.reaches("job", "team.example.test")

	w.create("SandboxPolicy", "special", allowing("*.special.test"))
	w.reaches("later", "*.special.test")
	w.reaches("named", "*.special.test")
	w.reaches("bare", "team.example.test")
	w.eventually(func() error {
		return unless(!has(w.claimIs("later").Status.Conditions, "PolicyMissing=True"), "the policy is still reported missing")
	})

	w.remove("SandboxPolicy", "default")
	w.remove("SandboxPolicy", "special")
	w.reaches("bare", "release.example.test")
	w.reaches("named")
	w.reaches("later")
	w.reaches("job", "release.example.test")
	w.equal("the pod", await[corev1.Pod](w, "job").UID, uid)
	w.settle()
}

func TestATemplatesOwnRulesReplaceThePolicy(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec(`egress: {domains: [{name: team.example.test}], cidrs: [{cidr: 0.0.0.0/1}, {cidr: "::/0"}]}`))
	w.template(plainPod, "networkPolicy: {egress: [{to: [{ipBlock: {cidr: 198.51.100.10/32}}]}]}")
	w.coldClaim("job")
	w.sandbox("bare", plainPod)
	w.reaches("bare", "team.example.test")
	w.reaches("job")
	w.equal("egress rules", len(await[networkingv1.NetworkPolicy](w, "base-network-policy").Spec.Egress), 1)
	w.equal("DNS", []corev1.DNSPolicy{await[corev1.Pod](w, "job").Spec.DNSPolicy, await[corev1.Pod](w, "bare").Spec.DNSPolicy},
		[]corev1.DNSPolicy{corev1.DNSClusterFirst, corev1.DNSNone})

	// An edit that the API server refuses as a NetworkPolicy must not leave the old rules open.
	w.patch("SandboxTemplate", "base", spec("networkPolicy: {egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [11.0.0.0/8]}}]}]}"))
	w.warned("base", api.ReasonInvalidConfiguration)
	await(w, "base-network-policy", func(p *networkingv1.NetworkPolicy) bool { return len(p.Spec.Egress) == 0 })
}

func TestAServiceOpensItsPodsOnceItExists(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec("egress: {services: [{name: llm, ports: [80]}], cidrs: [{cidr: 10.0.0.5/8}, {cidr: 10.1.0.0/16}]}"))
	policy := await(w, "default", func(p *v1alpha1.SandboxPolicy) bool { return has(p.Status.Conditions, "Ready=False/EntriesLeftOut") })
	message := meta.FindStatusCondition(policy.Status.Conditions, api.ConditionReady).Message
	w.equal("the message names both entries", []bool{strings.Contains(message, "/llm does not exist"), strings.Contains(message, "10.0.0.5/32")}, []bool{true, true})

	w.create("Service", "llm", spec("selector: {app: llm}, ports: [{name: api, port: 80, targetPort: 4000}, {name: admin, port: 81}]"))
	rules := await(w, "paddock-default-rules", func(p *networkingv1.NetworkPolicy) bool { return len(p.Spec.Egress) == 2 }).Spec.Egress
	w.equal("the sound range", rules[0].To[0].IPBlock.CIDR, "10.1.0.0/16")
	w.equal("the Service's pods and port", fmt.Sprint(rules[1].To[0].PodSelector.MatchLabels, len(rules[1].Ports), rules[1].Ports[0].Port), "map[app:llm] 1 4000")
	w.patch("SandboxPolicy", "default", spec("egress: {cidrs: null}"))
	await(w, "default", func(p *v1alpha1.SandboxPolicy) bool { return has(p.Status.Conditions, "Ready=True") })
}

func TestANamespaceNamesOnlySoManyServices(t *testing.T) {
	w := shared(t)
	for policy := range 5 {
		var entries []string
		for service := range 64 {
			entries = append(entries, fmt.Sprintf("{name: s%d-%d}", policy, service))
		}
		w.create("SandboxPolicy", fmt.Sprint("p", policy), spec("egress: {services: ["+strings.Join(entries, ", ")+"]}"))
	}
	await(w, "p4", func(p *v1alpha1.SandboxPolicy) bool {
		ready := meta.FindStatusCondition(p.Status.Conditions, api.ConditionReady)
		return ready != nil && strings.Contains(ready.Message, "s4-0 is past the 256")
	})
	for policy := range 5 {
		w.remove("SandboxPolicy", fmt.Sprint("p", policy))
	}
}

func TestAnEditThatTheClusterRefusesClosesTheOldRules(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec("egress: {domains: [{name: old.example.test}], cidrs: [{cidr: 198.51.100.0/24}]}"))
	w.sandbox("bare", plainPod)
	w.reaches("bare", "old.example.test")
	await(w, "paddock-default-rules", func(p *networkingv1.NetworkPolicy) bool { return len(p.Spec.Egress) == 1 })

	var guard admissionv1.ValidatingAdmissionPolicy
	w.must(yaml.Unmarshal([]byte(`spec:
  matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [networkpolicies, compiledpolicies]}]}
  validations: [{expression: 'request.namespace != "`+w.namespace+`"'}]`), &guard))
	guard.Name = w.namespace
	w.must(admin.Create(ctx, &guard))
	w.must(admin.Create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: guard.Name},
		Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: guard.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}}}))
	w.eventually(func() error {
		probe := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "probe"}}
		return unless(admin.Create(ctx, probe, client.DryRunAll) != nil, "the guard is not in force")
	})

	w.patch("SandboxPolicy", "default", spec("egress: {domains: [{name: new.example.test}], cidrs: null}"))
	w.reaches("bare")
	w.eventually(func() error {
		err := admin.Get(ctx, w.key("paddock-default-rules"), &networkingv1.NetworkPolicy{})
		return unless(apierrors.IsNotFound(err), "the old range is still open: %v", err)
	})
	w.must(admin.Delete(ctx, &guard))
	w.reaches("bare", "new.example.test")
}

func TestBadPolicyEntriesAreRefusedWithTheFix(t *testing.T) {
	w := shared(t)
	for fields, fix := range map[string]string{
		allowing("https://example.com/x"):                          "only the host name",
		allowing("*"):                                              "*.example.com",
		allowing("*.com"):                                          "*.example.com",
		allowing("a.*.example.com"):                                "*.example.com",
		allowing("**.example.com"):                                 "*.example.com",
		allowing("example.com:443"):                                "under ports",
		allowing("198.51.100.10"):                                  "under cidrs",
		allowing("a.com, b.com"):                                   "one full host name",
		allowing("qdrant"):                                         "under services",
		spec("egress: {cidrs: [{cidr: 10.0.0.1}]}"):                "/32",
		spec("egress: {services: [{name: llm.ai}]}"):               "name alone",
		spec("egress: {cidrs: [{cidr: 10.0.0.0/8, ports: []}]}"):   "at least 1",
		spec("egress: {domains: [{name: a.com, ports: [65536]}]}"): "65535",
	} {
		if err := admin.Create(ctx, w.object("SandboxPolicy", "bad", fields), client.DryRunAll); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("%s: got %v, want a refusal with %q", fields, err, fix)
		}
	}
}
