package allow

import (
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

func policyOf(rules v1alpha1.Egress) *Policy {
	return New("team", "cluster.local", &v1alpha1.CompiledPolicySpec{Egress: rules, NoDNSPort: rules.PublicInternet})
}

func rangesOf(texts ...string) *Policy {
	var rules v1alpha1.Egress
	for _, prefix := range prefixes(texts...) {
		rules.CIDRs = append(rules.CIDRs, v1alpha1.CIDRRule{CIDR: prefix.String()})
	}
	return policyOf(rules)
}

func verdict(target Target, denial *Denial) string {
	if denial != nil {
		return string(denial.Reason)
	}
	return strings.TrimSpace(string(target.By) + " " + target.Name)
}

var mixed = policyOf(v1alpha1.Egress{
	Domains: []v1alpha1.DomainRule{
		{Name: "kv.example.com", Ports: []v1alpha1.Port{443, egresswire.CanaryPort}},
		{Name: "*.files.example.com", Ports: []v1alpha1.Port{443}},
		{Name: "ssh.files.example.com", Ports: []v1alpha1.Port{22}},
	},
	Services: []v1alpha1.ServiceRule{{Namespace: "ai", Name: "llm", Ports: []v1alpha1.Port{4000}}, {Namespace: "team", Name: "ai", Ports: []v1alpha1.Port{4000}}},
	CIDRs:    []v1alpha1.CIDRRule{{CIDR: "10.20.0.0/16", Ports: []v1alpha1.Port{5432}}},
})

func TestConnect(t *testing.T) {
	for _, c := range []struct {
		host string
		port uint16
		want string
	}{
		{"KV.Example.com.", 443, "Domain kv.example.com"},
		{"kv.example.com", 80, "PortNotAllowed"},
		{"kv.example.com", egresswire.CanaryPort, "PortNotAllowed"},
		{"\u212av.example.com", 443, "BadRequest"},
		{"kv.example.com..", 443, "BadRequest"},
		{"*.files.example.com", 443, "BadRequest"},
		{"x.kv.example.com", 443, "NameNotAllowed"},
		{"ssh.files.example.com", 22, "Domain ssh.files.example.com"},
		{"ssh.files.example.com", 443, "Domain ssh.files.example.com"},
		{"llm.ai", 4000, "Service llm.ai.svc.cluster.local"},
		{"llm.ai.svc", 4000, "Service llm.ai.svc.cluster.local"},
		{"llm.ai.svc.cluster.local", 4000, "Service llm.ai.svc.cluster.local"},
		{"llm-0.llm.ai.svc", 4000, "Service llm-0.llm.ai.svc.cluster.local"},
		{"a.b.llm.ai.svc", 4000, "NameNotAllowed"},
		{"ai", 4000, "Service ai.team.svc.cluster.local"},
		{"llm", 4000, "NameNotAllowed"},
		{"llm.ai", 4001, "PortNotAllowed"},
		{"10.20.0.1", 5432, "Range"},
		{"::ffff:10.20.0.1", 5432, "Range"},
		{"10.20.0.1", 22, "AddressNotAllowed"},
		{"198.51.100.1", 5432, "AddressNotAllowed"},
		{"169082881", 5432, "NameNotAllowed"},
		{"012.20.0.1", 5432, "NameNotAllowed"},
	} {
		if got := verdict(mixed.Connect(c.host, c.port)); got != c.want {
			t.Errorf("%s port %d: got %q, want %q", c.host, c.port, got, c.want)
		}
		if _, denial := new(Policy).Connect(c.host, c.port); denial == nil {
			t.Errorf("the empty policy allows %s", c.host)
		}
	}
}

func TestWhatANameMayResolveTo(t *testing.T) {
	none, wide := rangesOf(), rangesOf("0.0.0.0/0", "::/0")
	exact := rangesOf("127.0.0.0/8", "169.254.0.0/16", "::1/128", "fe80::/10", "::/0", "0.0.0.0/0")
	for name, c := range map[string]struct {
		addresses string
		openUnder []*Policy
		toService bool
	}{
		"public": {"198.51.100.1 ::ffff:198.51.100.1 2001:db8::1 64:ff9b::198.51.100.1 172.32.0.1", []*Policy{none, wide, exact}, true},
		"private": {"10.0.0.1 172.31.0.1 192.168.0.1 100.64.0.1 198.18.0.1 240.0.0.1 fd00::1 fec0::1 2001::1 ::ffff:10.0.0.1 " +
			"64:ff9b::10.0.0.1 64:ff9b:1::10.0.0.1 2002:a00:1:: ::10.0.0.1", []*Policy{wide, exact}, true},
		"local": {"127.0.0.1 ::1 ::ffff:127.0.0.1 169.254.1.1 fe80::1 64:ff9b::127.0.0.1 2002:7f00:1::", []*Policy{exact}, false},
		"never": {"0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0 224.0.0.1 ff02::1 fe80::1%eth0 64:ff9b::", nil, false},
	} {
		for text := range strings.FieldsSeq(c.addresses) {
			address := netip.MustParseAddr(text)
			for i, policy := range []*Policy{none, wide, exact} {
				if denial := policy.Resolved(Target{By: ByDomain}, address, 443); (denial == nil) != slices.Contains(c.openUnder, policy) {
					t.Errorf("%s address %s under policy %d: %v", name, text, i, denial)
				}
				if _, denial := policy.Connect(text, 443); (denial == nil) != (policy != none && slices.Contains(c.openUnder, policy)) {
					t.Errorf("%s literal %s under policy %d: %v", name, text, i, denial)
				}
			}
			if denial := none.Resolved(Target{By: ByService}, address, 443); (denial == nil) != c.toService {
				t.Errorf("a Service at the %s address %s: %v", name, text, denial)
			}
		}
	}
}

func TestARangeOpensPrivateAddressesOnItsOwnPorts(t *testing.T) {
	for port, want := range map[uint16]bool{5432: true, AnyPort: true, 443: false} {
		if denial := mixed.Resolved(Target{By: ByDomain}, netip.MustParseAddr("10.20.0.1"), port); (denial == nil) != want {
			t.Errorf("port %d: %v", port, denial)
		}
	}
}

func TestNoRuleOpensMetadataInAnyForm(t *testing.T) {
	for _, prefix := range egresswire.Metadata {
		forms := []netip.Addr{prefix.Addr()}
		if prefix.Addr().Is4() {
			for _, head := range []string{"::ffff:", "::", "::ffff:0:", "64:ff9b::", "64:ff9b:1::"} {
				forms = append(forms, netip.MustParseAddr(head+prefix.Addr().String()))
			}
			b := prefix.Addr().As4()
			forms = append(forms, netip.AddrFrom16([16]byte{0x20, 0x02, b[0], b[1], b[2], b[3]}))
		}
		for _, address := range forms {
			policy := rangesOf("0.0.0.0/0", "::/0", prefix.String(), netip.PrefixFrom(address, address.BitLen()).String())
			_, literal := policy.Connect(address.String(), 80)
			for _, denial := range []*Denial{literal, policy.Resolved(Target{By: ByDomain}, address, 80), policy.Resolved(Target{By: ByService}, address, 80)} {
				if denial == nil || !strings.Contains(denial.Text, "metadata") {
					t.Errorf("%s: %v", address, denial)
				}
			}
		}
	}
}

func TestDomainsMatchAsRegularExpressionsWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	name := func() string {
		labels := make([]string, 1+random.IntN(4))
		for i := range labels {
			labels[i] = []string{"a", "b", "ab", "a-b"}[random.IntN(4)]
		}
		return strings.Join(labels, ".")
	}
	matched := 0
	for range 300 {
		var rules v1alpha1.Egress
		var patterns []string
		for range 4 {
			rule := []string{"", "*."}[random.IntN(2)] + name()
			rules.Domains = append(rules.Domains, v1alpha1.DomainRule{Name: rule, Ports: []v1alpha1.Port{443}})
			patterns = append(patterns, strings.Replace(regexp.QuoteMeta(rule), `\*`, `[^.]+`, 1))
		}
		policy, model := policyOf(rules), regexp.MustCompile(`(?i)^(`+strings.Join(patterns, "|")+`)\.?$`)
		for range 50 {
			host := name() + []string{"", "."}[random.IntN(2)]
			if random.IntN(2) == 0 {
				host = strings.ToUpper(host)
			}
			_, connect := policy.Connect(host, 443)
			_, lookup := policy.Lookup(host)
			if want := model.MatchString(host); (connect == nil) != want || (lookup == nil) != want {
				t.Fatalf("%s under %v: %v, %v", host, rules.Domains, connect, lookup)
			} else if want {
				matched++
			}
		}
	}
	if matched < 500 {
		t.Errorf("only %d names matched", matched)
	}
}

func FuzzOnlyListedNamesAreLookedUp(f *testing.F) {
	for _, seed := range []string{"A.files.example.com.", `a\.b.files.example.com`, "a\x00.files.example.com", ".files.example.com", "x.llm.ai", "::1%x"} {
		f.Add(seed)
	}
	listed := regexp.MustCompile(`^(kv\.example\.com|[a-z0-9_-]{1,63}\.files\.example\.com|([a-z0-9_-]{1,63}\.)?(llm\.ai|ai\.team)\.svc\.cluster\.local)$`)
	f.Fuzz(func(t *testing.T, host string) {
		for _, port := range []uint16{443, 4000} {
			if target, denial := mixed.Connect(host, port); denial == nil && !listed.MatchString(target.Name) {
				t.Errorf("a connection to %q looks up %q", host, target.Name)
			}
		}
		if target, denial := mixed.Lookup(host); denial == nil && !listed.MatchString(target.Name) {
			t.Errorf("a question about %q looks up %q", host, target.Name)
		}
	})
}
