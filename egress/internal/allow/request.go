package allow

import (
	"net/netip"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// request is one sandbox's own network settings: what it asks to allow and to deny, and the secrets that it asks for.
type request struct {
	allow, deny entries
	secrets     []string
	headers     []egresswire.SecretHeader
}

// entries is one list of an egresswire.Request.
type entries struct {
	everything bool
	names      []string
	ranges     []netip.Prefix
}

// With returns the policy of one sandbox, whose request has passed egresswire's checks.
func (p *Policy) With(own egresswire.Request) *Policy {
	personal := *p
	personal.request = request{allow: entriesOf(own.Allow), deny: entriesOf(own.Deny), secrets: own.Secrets, headers: own.Headers}
	return &personal
}

func entriesOf(texts []string) entries {
	var e entries
	for _, text := range texts {
		if text == egresswire.Everything {
			e.everything = true
		} else if prefix, err := netip.ParsePrefix(text); err == nil {
			e.ranges = append(e.ranges, prefix)
		} else {
			e.names = append(e.names, text)
		}
	}
	return e
}

// preference is what a sandbox's own settings say about one host.
type preference int

const (
	unmentioned preference = iota
	allowedByEntry
	deniedByEntry
	allowedWithEverything
	deniedWithEverything
)

func (pref preference) denies() bool { return pref == deniedByEntry || pref == deniedWithEverything }

func (r request) onName(name string) preference {
	covers := func(pattern string) bool { return egresswire.Covers(pattern, name) }
	return r.weigh(slices.ContainsFunc(r.allow.names, covers), slices.ContainsFunc(r.deny.names, covers))
}

// onAddress also takes the IPv4 address inside an IPv6 one, if there is one, so that a denial holds in both spellings.
func (r request) onAddress(address, inner netip.Addr) preference {
	return r.weigh(within(r.allow.ranges, address), within(r.deny.ranges, address) || within(r.deny.ranges, inner))
}

func (r request) weigh(allowed, denied bool) preference {
	switch {
	case allowed:
		return allowedByEntry
	case denied:
		return deniedByEntry
	case r.allow.everything:
		return allowedWithEverything
	case r.deny.everything:
		return deniedWithEverything
	}
	return unmentioned
}

func (p *Policy) internetOpenTo(pref preference) bool {
	return !pref.denies() && (p.internet || (p.internetOffered && pref != unmentioned))
}

func deniedByClaim(host string) *Denial {
	return Denyf(DeniedByClaim,
		"This sandbox's own network settings deny %s. "+
			"Its owner can change them, with `paddock allow --sandbox` or E2B's update_network.", host)
}
