package isolation

import (
	"fmt"
	"net/netip"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// metadataCase reads the NetworkPolicies instead of probing from a pod, because a probe that got through would reach
// the cloud's real metadata service.
var metadataCase = suite.Case{
	Name:      "egress-keeps-metadata-closed",
	Behaviour: "The network policies written for 0.0.0.0/1, 128.0.0.0/1 and ::/0 leave metadata and link-local addresses closed.",
	Needs:     needsPaddock,
	Fix:       "Policies add up, so remove or narrow the one that is named.",
	Run: func(t *suite.T) {
		t.Create(newPolicy(t, v1alpha1.DefaultPolicy, v1alpha1.Egress{CIDRs: []v1alpha1.CIDRRule{{CIDR: "0.0.0.0/1"}, {CIDR: "128.0.0.0/1"}, {CIDR: "::/0"}}}))
		var written networkingv1.NetworkPolicyList
		t.Eventually("network policies that open the ranges", func() error {
			if err := t.Kube.List(t.Ctx, &written, client.InNamespace(t.Namespace())); err != nil {
				return err
			}
			for _, address := range []string{"100.100.100.199", "169.253.255.255", "2001:db8::1"} {
				if opener(written.Items, address) == "" {
					return fmt.Errorf("none of %d opens %s", len(written.Items), address)
				}
			}
			return nil
		})
		for _, address := range []string{"169.254.169.254", "169.254.170.2", "169.254.0.1", "168.63.129.16", "100.100.100.200", "fd00:ec2::254", "fe80::1"} {
			name := opener(written.Items, address)
			t.Expect(name == "", "no network policy to open "+address, "the NetworkPolicy %s does", name)
		}
	},
}

// opener returns the name of a policy with an egress rule that covers an address, or "" if there is none.
func opener(policies []networkingv1.NetworkPolicy, address string) string {
	contains := func(cidr string) bool {
		prefix, err := netip.ParsePrefix(cidr)
		return err == nil && prefix.Contains(netip.MustParseAddr(address))
	}
	covers := func(peer networkingv1.NetworkPolicyPeer) bool {
		return peer.IPBlock != nil && contains(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, contains)
	}
	for _, policy := range policies {
		for _, rule := range policy.Spec.Egress {
			if len(rule.To) == 0 || slices.ContainsFunc(rule.To, covers) {
				return policy.Name
			}
		}
	}
	return ""
}
