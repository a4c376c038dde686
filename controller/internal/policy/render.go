package policy

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
)

const baselineName = "paddock-sandboxes"

// labelComponent marks Paddock's own pods. It is a reserved key, so no sandbox can carry it.
const labelComponent = api.PaddockPrefix + "component"

// baseline lets the router in and nothing out, for every managed sandbox in a namespace.
func (r *Reconciler) baseline(namespace string) *networkingv1.NetworkPolicy {
	return r.closed(namespace, baselineName, metav1.LabelSelector{
		MatchLabels: map[string]string{api.LabelSandbox: "true"},
		MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: api.LabelFence, Operator: metav1.LabelSelectorOpNotIn, Values: []string{fenceUnmanaged}},
		},
	})
}

func (r *Reconciler) forTemplate(template *extensions.SandboxTemplate) *networkingv1.NetworkPolicy {
	policy := r.closed(template.Namespace, naming.WithSuffix(template.Name, "-network-policy"), metav1.LabelSelector{
		MatchLabels: map[string]string{api.LabelFence: templateFence(template.Name)},
	})
	policy.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(template, extensions.GroupVersion.WithKind("SandboxTemplate"))}
	if own := template.Spec.NetworkPolicy.DeepCopy(); own != nil {
		policy.Spec.Ingress = append(policy.Spec.Ingress, own.Ingress...)
		policy.Spec.Egress = own.Egress
	}
	for _, rule := range policy.Spec.Ingress {
		defaultProtocols(rule.Ports)
	}
	for _, rule := range policy.Spec.Egress {
		defaultProtocols(rule.Ports)
	}
	return policy
}

func (r *Reconciler) closed(namespace, name string, pods metav1.LabelSelector) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{api.LabelSandbox: "true"}},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: pods,
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: r.component("router")}},
		},
	}
}

func (r *Reconciler) component(name string) []networkingv1.NetworkPolicyPeer {
	return []networkingv1.NetworkPolicyPeer{{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: r.ReleaseNamespace}},
		PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{labelComponent: name}},
	}}
}

// defaultProtocols does what the API server would, so that a stored policy compares equal.
func defaultProtocols(ports []networkingv1.NetworkPolicyPort) {
	for i := range ports {
		if ports[i].Protocol == nil {
			ports[i].Protocol = new(corev1.ProtocolTCP)
		}
	}
}
