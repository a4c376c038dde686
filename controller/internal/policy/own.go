package policy

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/extensions"
)

// everywhere spells out what an empty list of peers means, so that ranges can be taken out of it.
var everywhere = []networkingv1.NetworkPolicyPeer{
	{IPBlock: &networkingv1.IPBlock{CIDR: "0.0.0.0/0"}},
	{IPBlock: &networkingv1.IPBlock{CIDR: "::/0"}},
	{NamespaceSelector: &metav1.LabelSelector{}},
}

// ownRules returns the rules of a template's own networkPolicy, without the addresses and ports that no policy may
// open.
func ownRules(spec *extensions.NetworkPolicySpec, resolvers []netip.Addr) rules {
	spec = spec.DeepCopy()
	r := rules{ingress: spec.Ingress}
	for _, rule := range r.ingress {
		defaultProtocols(rule.Ports)
	}
	for _, rule := range spec.Egress {
		defaultProtocols(rule.Ports)
		if len(rule.To) == 0 {
			rule.To = everywhere
		}
		r.allowEgress(r.openPeers(rule.To), rule.Ports)
		// Link-local ranges were removed above. Allow DNS again to any link-local resolver that the rule covered.
		for _, resolver := range resolvers {
			if reaches(rule, resolver) {
				block := &networkingv1.IPBlock{CIDR: netip.PrefixFrom(resolver, resolver.BitLen()).String()}
				r.allowEgress([]networkingv1.NetworkPolicyPeer{{IPBlock: block}},
					portsOf([]uint16{dnsPort}, corev1.ProtocolUDP, corev1.ProtocolTCP))
			}
		}
	}
	return r
}

func (r *rules) openPeers(peers []networkingv1.NetworkPolicyPeer) []networkingv1.NetworkPolicyPeer {
	var open []networkingv1.NetworkPolicyPeer
	for _, peer := range peers {
		if block := peer.IPBlock; block != nil {
			prefix, err := netip.ParsePrefix(block.CIDR)
			if err != nil || prefix.Addr().Is4In6() {
				r.leaveOut("%q is not an address range.", block.CIDR)
				continue
			}
			if peer.IPBlock = openPart(prefix.Masked(), block.Except); peer.IPBlock == nil {
				r.leaveOut("%s is a cloud metadata address, which no policy opens.", block.CIDR)
				continue
			}
		}
		open = append(open, peer)
	}
	return open
}

// reaches reports whether a rule, as written, lets DNS through to a resolver.
func reaches(rule networkingv1.NetworkPolicyEgressRule, resolver netip.Addr) bool {
	contains := func(cidr string) bool {
		prefix, err := netip.ParsePrefix(cidr)
		return err == nil && prefix.Contains(resolver)
	}
	return (len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports,
		func(p networkingv1.NetworkPolicyPort) bool { return covers(p, dnsPort) })) &&
		slices.ContainsFunc(rule.To, func(peer networkingv1.NetworkPolicyPeer) bool {
			return peer.IPBlock != nil && contains(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, contains)
		})
}

// defaultProtocols does what the API server would, so that a stored policy compares equal.
func defaultProtocols(ports []networkingv1.NetworkPolicyPort) {
	for i := range ports {
		if ports[i].Protocol == nil {
			ports[i].Protocol = new(corev1.ProtocolTCP)
		}
	}
}
