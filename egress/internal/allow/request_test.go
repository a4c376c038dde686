package allow

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

func domains(names ...string) (list []v1alpha1.DomainRule) {
	for _, name := range names {
		list = append(list, v1alpha1.DomainRule{Name: name, Ports: []v1alpha1.Port{443}})
	}
	return list
}

func TestARequestOpensWhatIsOfferedAndGivesUpWhatItDenies(t *testing.T) {
	named := v1alpha1.Egress{
		Domains: domains("all.example.com"), OnRequest: v1alpha1.EgressOffer{Domains: domains("*.asked.example.com")},
		Services: []v1alpha1.ServiceRule{{Namespace: "ai", Name: "llm", Ports: []v1alpha1.Port{443}}},
		CIDRs:    []v1alpha1.CIDRRule{{CIDR: "10.20.0.0/16"}},
	}
	offered, open := v1alpha1.Egress{OnRequest: v1alpha1.EgressOffer{PublicInternet: true}}, v1alpha1.Egress{PublicInternet: true}
	for _, c := range []struct {
		rules         v1alpha1.Egress
		request, host string
		port          uint16
		want          string
	}{
		{named, ``, "a.asked.example.com", 443, "NameNotAllowed"},
		{named, `{"allow":["a.asked.example.com"]}`, "a.asked.example.com", 443, "Domain a.asked.example.com"},
		{named, `{"allow":["a.asked.example.com"]}`, "a.asked.example.com", 22, "PortNotAllowed"},
		{named, `{"allow":["a.asked.example.com"]}`, "b.asked.example.com", 443, "NameNotAllowed"},
		{named, `{"allow":["a.asked.example.com"]}`, "all.example.com", 443, "Domain all.example.com"},
		{named, `{"allow":["other.example.com"]}`, "other.example.com", 443, "NameNotAllowed"},
		{named, `{"deny":["*"]}`, "all.example.com", 443, "DeniedByClaim"},
		{named, `{"deny":["*"]}`, "10.20.0.1", 443, "DeniedByClaim"},
		{named, `{"deny":["*"]}`, "llm.ai", 443, "Service llm.ai.svc.cluster.local"},
		{named, `{"allow":["all.example.com"],"deny":["*"]}`, "all.example.com", 443, "Domain all.example.com"},
		{offered, ``, "example.com", 22, "NameNotAllowed"},
		{offered, `{"allow":["*"]}`, "example.com", 22, "PublicInternet example.com"},
		{offered, `{"allow":["*"],"deny":["*.example.com"]}`, "a.example.com", 443, "DeniedByClaim"},
		{offered, `{"allow":["198.51.100.0/24"]}`, "198.51.100.9", 443, "PublicInternet"},
		{offered, `{"allow":["198.51.100.0/24"]}`, "203.0.113.9", 443, "AddressNotAllowed"},
		{offered, `{"allow":["10.0.0.0/8"]}`, "10.0.0.1", 443, "AddressNotAllowed"},
		{open, ``, "168.63.129.16", 80, "ClosedAddress"},
		{open, ``, "kubernetes.default.svc.cluster.local", 443, "NameNotAllowed"},
		{open, ``, "kubernetes", 443, "NameNotAllowed"},
		{open, ``, "198.51.100.9", 53, "PortNotAllowed"},
	} {
		request, err := egresswire.ParseRequest(c.request)
		if got := verdict(policyOf(c.rules).With(request).Connect(c.host, c.port)); err != nil || got != c.want {
			t.Errorf("%s:%d with %s: got %q (%v), want %q", c.host, c.port, c.request, got, err, c.want)
		}
	}
}

func TestADeniedRangeHoldsBehindANameThatWasNotAskedFor(t *testing.T) {
	policy := policyOf(v1alpha1.Egress{PublicInternet: true}).With(egresswire.Request{Allow: []string{"named.example.com"}, Deny: []string{"198.51.100.0/24"}})
	for _, c := range [][3]string{
		{"example.com", "203.0.113.9", "PublicInternet example.com"},
		{"example.com", "198.51.100.9", "DeniedByClaim"},
		{"example.com", "64:ff9b::198.51.100.9", "DeniedByClaim"},
		{"named.example.com", "198.51.100.9", "PublicInternet named.example.com"},
		{"named.example.com", "10.0.0.1", "PrivateAddress"},
	} {
		target, _ := policy.Connect(c[0], 443)
		if got := verdict(target, policy.Resolved(target, netip.MustParseAddr(c[1]), 443)); got != c[2] {
			t.Errorf("%s at %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestNoRequestOpensMoreThanThePolicyOffers(t *testing.T) {
	random := rand.New(rand.NewPCG(18, 1))
	some := func(from []string) []string {
		return slices.DeleteFunc(slices.Clone(from), func(string) bool { return random.IntN(3) > 0 })
	}
	names := []string{"a.example.com", "b.example.com", "*.example.com", "a.b.example.com", "*.b.example.com"}
	entries := append([]string{"*", "10.0.0.0/8", "198.51.100.0/24"}, names...)
	hosts := []string{"a.example.com", "b.example.com", "c.example.com", "a.b.example.com", "example.org", "10.0.0.1", "198.51.100.1"}
	granted := 0
	for range 2000 {
		rules := v1alpha1.Egress{
			Domains: domains(some(names)...), PublicInternet: random.IntN(8) == 0,
			OnRequest: v1alpha1.EgressOffer{Domains: domains(some(names)...), PublicInternet: random.IntN(4) == 0},
		}
		ceiling := policyOf(v1alpha1.Egress{
			Domains: slices.Concat(rules.Domains, rules.OnRequest.Domains), PublicInternet: rules.PublicInternet || rules.OnRequest.PublicInternet,
		})
		request := egresswire.Request{Allow: some(entries), Deny: some(entries)}
		host, port := hosts[random.IntN(len(hosts))], []uint16{443, 22}[random.IntN(2)]
		opens := func(policy *Policy) bool { _, denial := policy.Connect(host, port); return denial == nil }
		plain := policyOf(rules)
		if opens(plain.With(request)) && !opens(ceiling) {
			t.Fatalf("%s opens %s:%d, which %+v does not offer", request, host, port, rules)
		}
		if opens(plain.With(egresswire.Request{Deny: request.Deny})) && !opens(plain) {
			t.Fatalf("denying %v opens %s:%d under %+v", request.Deny, host, port, rules)
		}
		if opens(plain.With(request)) && !opens(plain) {
			granted++
		}
	}
	if granted == 0 {
		t.Error("no request opened anything")
	}
}
