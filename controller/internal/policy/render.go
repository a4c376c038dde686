package policy

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// BaselineName is the policy that closes every sandbox in a namespace.
const BaselineName = "paddock-sandboxes"

// baseline returns the policy for every managed sandbox in a namespace. It lets the router in, and lets traffic out
// only to egress.
func (r *Reconciler) baseline(namespace string) *networkingv1.NetworkPolicy {
	policy := r.closed(namespace, BaselineName, metav1.LabelSelector{
		MatchLabels: map[string]string{api.LabelSandbox: "true"},
		MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: api.LabelFence, Operator: metav1.LabelSelectorOpNotIn, Values: []string{fenceUnmanaged}},
		},
	})
	// On the save port, the guest itself admits only its own node's agent, and answers only activity queries from the
	// controller.
	policy.Spec.Ingress = append(policy.Spec.Ingress, networkingv1.NetworkPolicyIngressRule{
		From:  append(r.component("node"), r.component("controller")...),
		Ports: portsOf([]uint16{guestwire.SavePort}, corev1.ProtocolTCP),
	})
	ports := portsOf([]uint16{egresswire.CheckPort, egresswire.ProxyPort}, corev1.ProtocolTCP)
	if r.Mode == ModeProxy {
		ports = append(ports, portsOf([]uint16{egresswire.DNSPort}, corev1.ProtocolUDP, corev1.ProtocolTCP)...)
	}
	policy.Spec.Egress = []networkingv1.NetworkPolicyEgressRule{{To: r.component("egress"), Ports: ports}}
	return policy
}

// opening returns the policy that opens rules for the pods of one fence.
func (r *Reconciler) opening(namespace, name, fence string, open rules, owner *metav1.OwnerReference) *networkingv1.NetworkPolicy {
	policy := r.closed(namespace, name, metav1.LabelSelector{MatchLabels: map[string]string{api.LabelFence: fence}})
	policy.Spec.Ingress = append(policy.Spec.Ingress, open.ingress...)
	policy.Spec.Egress = open.egress
	if owner != nil {
		policy.OwnerReferences = []metav1.OwnerReference{*owner}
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
	return podsIn(r.ReleaseNamespace, map[string]string{api.LabelComponent: name})
}
