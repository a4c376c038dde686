package cilium

import (
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"testing"

	ciliumapi "github.com/cilium/cilium/pkg/policy/api"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// rendered returns a rule that Cilium's own parser has accepted.
func rendered(t *testing.T, rules *v1alpha1.Egress, resolvers ...netip.Addr) *ciliumapi.Rule {
	t.Helper()
	policy := (&Policies{ClusterDomain: "cluster.local", Resolvers: resolvers}).render(Fence{Namespace: "team", Label: "default", Rules: rules})
	if _, err := policy.DeepCopy().Parse(slog.Default(), "test"); err != nil {
		t.Fatal(err)
	}
	return policy.Spec
}

// covers asks Cilium's own matcher.
func covers(t *testing.T, selector ciliumapi.FQDNSelector, name string) bool {
	t.Helper()
	pattern, err := selector.ToRegex()
	if err != nil {
		t.Fatal(err)
	}
	return pattern.MatchString(name + ".")
}

func hasPort(ports []ciliumapi.PortProtocol, number int) bool {
	return len(ports) == 0 || slices.ContainsFunc(ports, func(port ciliumapi.PortProtocol) bool {
		first, _ := strconv.Atoi(port.Port)
		return first <= number && number <= max(first, int(port.EndPort))
	})
}

func resolves(t *testing.T, rule *ciliumapi.Rule, name string) bool {
	for _, egress := range rule.Egress {
		for _, to := range egress.ToPorts {
			listed := func(entry ciliumapi.PortRuleDNS) bool { return covers(t, ciliumapi.FQDNSelector(entry), name) }
			if hasPort(to.Ports, dnsPort) && (to.Rules.IsEmpty() || slices.ContainsFunc(to.Rules.DNS, listed)) {
				return true
			}
		}
	}
	return false
}

func connects(t *testing.T, rule *ciliumapi.Rule, name string, port int) bool {
	return slices.ContainsFunc(rule.Egress, func(egress ciliumapi.EgressRule) bool {
		return slices.ContainsFunc(egress.ToFQDNs, func(s ciliumapi.FQDNSelector) bool { return covers(t, s, name) }) &&
			(len(egress.ToPorts) == 0 || slices.ContainsFunc(egress.ToPorts, func(to ciliumapi.PortRule) bool { return hasPort(to.Ports, port) }))
	})
}

func TestOnlyListedNamesResolve(t *testing.T) {
	rule := rendered(t, &v1alpha1.Egress{
		Domains:  []v1alpha1.DomainRule{{Name: "api.example.com", Ports: []v1alpha1.Port{443}}, {Name: "*.files.example.com", Ports: []v1alpha1.Port{443}}},
		Services: []v1alpha1.ServiceRule{{Namespace: "ai", Name: "llm"}},
	})
	for name, want := range map[string]bool{
		"api.example.com": true, "x.api.example.com": false, "example.com": false, "api.example.com.evil.test": false,
		"a.files.example.com": true, "b.a.files.example.com": false, "files.example.com": false, "afiles.example.com": false,
		"llm.ai.svc.cluster.local": true, "pod-0.llm.ai.svc.cluster.local": true, "llm.ai.team.svc.cluster.local": true,
		"db.ai.svc.cluster.local": false, "llm.team.svc.cluster.local": false, "kubernetes.default.svc.cluster.local": false, "llm.ai": false,
	} {
		if got := resolves(t, rule, name); got != want {
			t.Errorf("%s resolves: %v, want %v", name, got, want)
		}
	}
}

func TestAnEmptyPolicyIsNotAnEmptyFilter(t *testing.T) {
	for _, rules := range []*v1alpha1.Egress{nil, {}} {
		if resolves(t, rendered(t, rules, netip.MustParseAddr("169.254.20.10")), "example.com") {
			t.Errorf("%v lets any name be looked up", rules)
		}
	}
}

// Whatever ports a domain lists, it opens just those, less the canary's and DNS.
func TestRandomPorts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	candidates := []v1alpha1.Port{dnsPort, egresswire.CanaryPort, 80, 443}
	for range 200 {
		var ports []v1alpha1.Port
		for range 1 + random.IntN([]int{2, 3 * maxPorts}[random.IntN(2)]) {
			ports = append(ports, candidates[random.IntN(len(candidates))])
		}
		rule := rendered(t, &v1alpha1.Egress{Domains: []v1alpha1.DomainRule{{Name: "example.com", Ports: ports}}})
		for _, port := range candidates {
			want := slices.Contains(ports, port) && port != dnsPort && port != egresswire.CanaryPort
			if got := connects(t, rule, "example.com", int(port)); got != want || connects(t, rule, "example.org", int(port)) {
				t.Fatalf("with ports %v, %d is open: %v, want %v, and to no other name", ports, port, got, want)
			}
		}
		if resolves(t, rule, "example.org") {
			t.Fatalf("ports %v cancel the DNS filter", ports)
		}
	}
}

func TestMetadataIsDeniedExceptAResolversDNS(t *testing.T) {
	resolver := egresswire.Metadata[0]
	rule := rendered(t, &v1alpha1.Egress{}, resolver.Addr())
	for _, address := range egresswire.Metadata {
		for _, port := range []int{1, 52, dnsPort, 54, 80, 65535} {
			denied := slices.ContainsFunc(rule.EgressDeny, func(deny ciliumapi.EgressDenyRule) bool {
				return slices.Contains(deny.ToCIDR, ciliumapi.CIDR(address.String())) && (len(deny.ToPorts) == 0 || hasPort(deny.ToPorts[0].Ports, port))
			})
			if want := address != resolver || port != dnsPort; denied != want {
				t.Errorf("%s port %d is denied: %v, want %v", address, port, denied, want)
			}
		}
	}
	if !slices.ContainsFunc(rule.Egress, func(egress ciliumapi.EgressRule) bool {
		return slices.Contains(egress.ToCIDR, ciliumapi.CIDR(resolver.String()))
	}) {
		t.Error("no lookups reach the resolver")
	}
}
