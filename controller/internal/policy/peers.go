package policy

import (
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// allowEgress adds a rule, without the canary port. An empty list in a NetworkPolicy means everything, so a rule with
// no peers or ports left is dropped.
func (r *rules) allowEgress(to []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) {
	if ports = withoutCanary(ports); len(to) > 0 && len(ports) > 0 {
		r.egress = append(r.egress, networkingv1.NetworkPolicyEgressRule{To: to, Ports: ports})
	}
}

// withoutCanary removes the canary port, which the guest's fence check expects to be blocked. A rule wide enough to
// include egress's pods would otherwise open it.
func withoutCanary(ports []networkingv1.NetworkPolicyPort) []networkingv1.NetworkPolicyPort {
	if len(ports) == 0 {
		ports = []networkingv1.NetworkPolicyPort{{Protocol: new(corev1.ProtocolTCP)}, {Protocol: new(corev1.ProtocolUDP)}}
	}
	return without(ports, egresswire.CanaryPort, corev1.ProtocolTCP)
}

// without cuts one port out of a list.
func without(ports []networkingv1.NetworkPolicyPort, number int32, protocols ...corev1.Protocol) []networkingv1.NetworkPolicyPort {
	var kept []networkingv1.NetworkPolicyPort
	for _, port := range ports {
		if !slices.Contains(protocols, *port.Protocol) || !covers(port, number) {
			kept = append(kept, port)
			continue
		}
		first, last := span(port)
		for _, part := range [][2]int32{{first, number - 1}, {number + 1, last}} {
			if part[0] <= part[1] {
				kept = append(kept, networkingv1.NetworkPolicyPort{
					Protocol: port.Protocol, Port: new(intstr.FromInt32(part[0])), EndPort: new(part[1]),
				})
			}
		}
	}
	return kept
}

// span returns the numbers that a port entry covers. A named port covers none that we know.
func span(port networkingv1.NetworkPolicyPort) (first, last int32) {
	switch {
	case port.Port == nil:
		return 1, math.MaxUint16
	case port.Port.Type == intstr.String:
		return 0, 0
	case port.EndPort != nil:
		return port.Port.IntVal, *port.EndPort
	default:
		return port.Port.IntVal, port.Port.IntVal
	}
}

func covers(port networkingv1.NetworkPolicyPort, number int32) bool {
	first, last := span(port)
	return first <= number && number <= last
}

// openPart returns a range without its exceptions and the addresses that are always closed, or nil if the whole range
// is closed.
func openPart(prefix netip.Prefix, except []string) *networkingv1.IPBlock {
	block := &networkingv1.IPBlock{CIDR: prefix.String(), Except: slices.Clone(except)}
	for _, closed := range egresswire.Closed(prefix) {
		if closed == prefix {
			return nil
		}
		if !slices.Contains(block.Except, closed.String()) {
			block.Except = append(block.Except, closed.String())
		}
	}
	return block
}

func podsIn(namespace string, labels map[string]string) []networkingv1.NetworkPolicyPeer {
	return []networkingv1.NetworkPolicyPeer{{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
		PodSelector:       &metav1.LabelSelector{MatchLabels: labels},
	}}
}

func portsOf(numbers []uint16, protocols ...corev1.Protocol) []networkingv1.NetworkPolicyPort {
	var ports []networkingv1.NetworkPolicyPort
	for _, number := range numbers {
		for _, protocol := range protocols {
			ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: new(protocol), Port: new(intstr.FromInt32(int32(number)))})
		}
	}
	return ports
}
