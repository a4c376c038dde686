package integration

import (
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

const baseline = "paddock-sandboxes"

func (w *world) selects(policy *networkingv1.NetworkPolicy, pod string) bool {
	selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
	w.must(err)
	return selector.Matches(labels.Set(await[corev1.Pod](w, pod).Labels))
}

func TestBaselinePolicyPrecedesThePodAndIsRepaired(t *testing.T) {
	w := shared(t)
	w.sandbox("box", manualPod)
	pod, policy := await[corev1.Pod](w, "box"), await[networkingv1.NetworkPolicy](w, baseline)
	// One etcd numbers the writes of all kinds, and nothing has edited either object.
	podAt, _ := strconv.Atoi(pod.ResourceVersion)
	policyAt, _ := strconv.Atoi(policy.ResourceVersion)
	w.equal("the policy came first and selects the pod", []bool{policyAt < podAt, w.selects(policy, "box")}, []bool{true, true})
	want := *policy.Spec.DeepCopy()
	component := func(name string) []networkingv1.NetworkPolicyPeer {
		return []networkingv1.NetworkPolicyPeer{{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: release}},
			PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{"paddock.dev/component": name}},
		}}
	}
	port := func(protocol corev1.Protocol, number int32) networkingv1.NetworkPolicyPort {
		return networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt32(number))}
	}
	w.equal("rules", want, networkingv1.NetworkPolicySpec{
		PodSelector: want.PodSelector, PolicyTypes: []networkingv1.PolicyType{"Ingress", "Egress"},
		Ingress: []networkingv1.NetworkPolicyIngressRule{
			{From: component("router")},
			{From: append(component("node"), component("controller")...), Ports: []networkingv1.NetworkPolicyPort{port("TCP", 61998)}},
		},
		Egress: []networkingv1.NetworkPolicyEgressRule{{To: component("egress"), Ports: []networkingv1.NetworkPolicyPort{
			port("TCP", 8090), port("TCP", 3128), port("UDP", 5353), port("TCP", 5353),
		}}},
	})
	for _, damage := range []func() error{
		func() error {
			policy.Spec.Egress = []networkingv1.NetworkPolicyEgressRule{{}}
			return admin.Update(ctx, policy)
		},
		func() error { policy.Labels, policy.Spec.Ingress = nil, nil; return admin.Update(ctx, policy) },
		func() error { return admin.Delete(ctx, policy) },
	} {
		w.must(damage())
		policy = await(w, baseline, func(p *networkingv1.NetworkPolicy) bool { return equality.Semantic.DeepEqual(p.Spec, want) })
	}
}

func TestTemplateRulesApplyToItsSandboxesOnly(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.template(plainPod, "networkPolicy: {egress: [{ports: [{port: 443}]}]}")
		w.coldClaim("job")
		w.sandbox("bare", plainPod)
		policy := await[networkingv1.NetworkPolicy](w, "base-network-policy")
		w.equal("selected", []bool{w.selects(policy, "job"), w.selects(policy, "bare")}, []bool{true, false})
		w.equal("rules", []int{len(policy.Spec.Ingress), policy.Spec.Egress[0].Ports[0].Port.IntValue()}, []int{1, 443})
		w.patch("SandboxTemplate", "base", spec("networkPolicy: {egress: []}"))
		await(w, policy.Name, func(p *networkingv1.NetworkPolicy) bool { return len(p.Spec.Egress) == 0 })
	})
}

func TestUnmanagedNetworkNeedsAGrantAndEndsWithIt(t *testing.T) {
	w := shared(t)
	w.template(plainPod, "networkPolicyManagement: Unmanaged")
	await(w, "base", func(t *extensions.SandboxTemplate) bool { return t.Labels[api.LabelTemplateHash] != "" })
	w.coldClaim("job")
	w.stuck("job", api.ReasonRefused, api.LabelAllowUnmanaged)
	w.patch("Namespace", w.namespace, `metadata: {labels: {`+api.LabelAllowUnmanaged+`: "true"}}`)
	w.proceeds("job")
	policy := await[networkingv1.NetworkPolicy](w, baseline)
	w.equal("fenced", w.selects(policy, "job"), false)
	w.patch("Namespace", w.namespace, `metadata: {labels: {`+api.LabelAllowUnmanaged+`: null}}`)
	w.eventually(func() error { return unless(w.selects(policy, "job"), "the pod is not fenced") })
}
