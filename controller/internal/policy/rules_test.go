package policy

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// opens reads rendered rules as Kubernetes defines them. Nothing is dialled.
func opens(r rules, address string, protocol string, port int32) bool {
	contains := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(netip.MustParseAddr(address)) }
	return slices.ContainsFunc(r.egress, func(rule networkingv1.NetworkPolicyEgressRule) bool {
		peer := len(rule.To) == 0 || slices.ContainsFunc(rule.To, func(p networkingv1.NetworkPolicyPeer) bool {
			return p.IPBlock != nil && contains(p.IPBlock.CIDR) && !slices.ContainsFunc(p.IPBlock.Except, contains)
		})
		return peer && (len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool {
			return string(*p.Protocol) == protocol && covers(p, port)
		}))
	})
}

func own(t *testing.T, text string, resolvers ...netip.Addr) rules {
	t.Helper()
	var spec extensions.NetworkPolicySpec
	if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	return ownRules(&spec, resolvers)
}

func ofRanges(t *testing.T, ranges ...v1alpha1.CIDRRule) rules {
	t.Helper()
	r, err := compile(context.Background(), nil, &v1alpha1.SandboxPolicySpec{Egress: v1alpha1.Egress{CIDRs: ranges}}, "team")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestWideRangesLeaveMetadataAndLinkLocalClosed(t *testing.T) {
	for name, r := range map[string]rules{
		"policy":    ofRanges(t, v1alpha1.CIDRRule{CIDR: "0.0.0.0/1"}, v1alpha1.CIDRRule{CIDR: "128.0.0.0/1"}, v1alpha1.CIDRRule{CIDR: "::/0"}),
		"own rules": own(t, `egress: [{to: [{ipBlock: {cidr: 0.0.0.0/1}}, {ipBlock: {cidr: 128.0.0.0/1}}, {ipBlock: {cidr: "::/0"}}]}]`),
		"allow all": own(t, `egress: [{}]`),
	} {
		for address, want := range map[string]bool{
			"198.51.100.10": true, "10.0.0.1": true, "2001:db8::1": true,
			"169.254.169.254": false, "169.254.20.10": false, "100.100.100.200": false, "fd00:ec2::254": false, "fe80::1": false,
		} {
			if got := opens(r, address, "TCP", 80); got != want {
				t.Errorf("%s: %s is open: %v, want %v", name, address, got, want)
			}
		}
		if opens(r, "10.0.0.1", "TCP", egresswire.CanaryPort) || !opens(r, "10.0.0.1", "TCP", egresswire.CanaryPort+1) {
			t.Errorf("%s: the canary port, and only it, must stay closed", name)
		}
	}
}

func TestARuleThatLosesEverythingOpensNothing(t *testing.T) {
	for _, text := range []string{
		`egress: [{to: [{ipBlock: {cidr: 169.254.169.254/32}}]}]`,
		`egress: [{to: [{ipBlock: {cidr: nonsense}}]}]`,
		`egress: [{ports: [{port: 61999}]}]`,
	} {
		if r := own(t, text); len(r.egress) > 0 {
			t.Errorf("%s became %v", text, r.egress)
		}
	}
}

func TestALinkLocalResolverGetsOnlyItsDNSPort(t *testing.T) {
	const resolver = "169.254.20.10"
	r := own(t, `egress: [{}]`, netip.MustParseAddr(resolver))
	if !opens(r, resolver, "UDP", 53) || !opens(r, resolver, "TCP", 53) || opens(r, resolver, "TCP", 80) || opens(r, "169.254.20.11", "UDP", 53) {
		t.Errorf("want port 53 of the resolver and nothing else near it, got %v", r.egress)
	}
	if r := own(t, `egress: [{ports: [{port: 443}]}]`, netip.MustParseAddr(resolver)); opens(r, resolver, "UDP", 53) {
		t.Error("rules that allow no DNS opened the resolver")
	}
}

// Any range opens just its own addresses and ports, never what must stay closed, and stays a valid ipBlock.
func TestRandomRanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	around := append(slices.Clone(egresswire.Metadata), netip.MustParsePrefix("198.51.100.10/32"), netip.MustParsePrefix("2001:db8::1/128"))
	for range 2000 {
		address := around[random.IntN(len(around))].Addr()
		prefix := netip.PrefixFrom(address, random.IntN(address.BitLen()+1)).Masked()
		port := []int32{80, egresswire.CanaryPort}[random.IntN(2)]
		r := ofRanges(t, v1alpha1.CIDRRule{CIDR: prefix.String(), Ports: []v1alpha1.Port{v1alpha1.Port(port)}})
		for _, probe := range around {
			want := prefix.Contains(probe.Addr()) && !slices.Contains(egresswire.Metadata, probe) && port == 80
			if got := opens(r, probe.Addr().String(), "TCP", port); got != want || opens(r, probe.Addr().String(), "TCP", 81) {
				t.Fatalf("%s port %d: %s is open: %v, want %v, and port 81 closed", prefix, port, probe.Addr(), got, want)
			}
		}
		for _, rule := range r.egress {
			for _, text := range rule.To[0].IPBlock.Except {
				if except := netip.MustParsePrefix(text); !prefix.Contains(except.Addr()) || except.Bits() <= prefix.Bits() {
					t.Fatalf("%s is not strictly inside %s", except, prefix)
				}
			}
		}
	}
}

func TestTheReleasesDefaultPolicyIsValidated(t *testing.T) {
	for text, valid := range map[string]bool{
		`{}`: true,
		`{egress: {domains: [{name: "*.Example.com."}], cidrs: [{cidr: 10.0.0.0/8}], services: [{name: llm, namespace: ai}]}}`: true,
		`{egress: {domains: [{name: "https://example.com"}]}}`:                                                                 false,
		`{egress: {domains: [{name: "*.com"}]}}`:                                                                               false,
		`{egress: {domains: [{name: example.com, ports: [65616]}]}}`:                                                           false,
		`{egress: {cidrs: [{cidr: 10.0.0.5/8}]}}`:                                                                              false,
		`{egress: {services: [{name: llm.ai}]}}`:                                                                               false,
		`{ingress: [{namespace: ops}]}`:                                                                                        false,
	} {
		var spec v1alpha1.SandboxPolicySpec
		if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		if err := Validate(&spec); (err == nil) != valid {
			t.Errorf("%s: got %v, want valid: %v", text, err, valid)
		}
	}
}
