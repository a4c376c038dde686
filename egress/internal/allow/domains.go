package allow

import (
	"slices"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/urlpath"
)

// domain is one entry of a policy's domains.
type domain struct {
	v1alpha1.DomainRule
	// offered means that the entry is open only to a sandbox that asks for it.
	offered bool
	// segments maps each of Paths to its segments. An ambiguous path is left out, so its rule matches nothing.
	segments map[string][]string
}

func (p *Policy) addDomains(rules []v1alpha1.DomainRule, offered bool) {
	for _, rule := range rules {
		d := &domain{DomainRule: rule, offered: offered, segments: map[string][]string{}}
		for _, path := range rule.Paths {
			if segments, ok := urlpath.Segments(path.Path); ok {
				d.segments[path.Path] = segments
			}
		}
		p.domains[rule.Name] = append(p.domains[rule.Name], d)
		if rule.Inspected() {
			p.inspected = append(p.inspected, d)
		}
	}
}

// listed returns every entry that covers a canonical name, open or not.
func (p *Policy) listed(name string) []*domain {
	return slices.Concat(p.domains[name], p.domains["*."+egresswire.Parent(name)])
}

// open returns the policy's entries that open a name for this sandbox. A sandbox's request can select among them, but
// never adds one.
func (p *Policy) open(name string) []*domain {
	entries, pref := p.listed(name), p.request.onName(name)
	// Asking for a secret counts as asking for its host by name, which overrides "deny everything". The host's entries
	// for all sandboxes then apply too, with their path rules.
	if pref == deniedWithEverything && slices.ContainsFunc(entries, p.hasAskedSecret) {
		pref = unmentioned
	}
	return slices.DeleteFunc(entries, func(d *domain) bool {
		return pref.denies() || (d.offered && pref == unmentioned && !p.hasAskedSecret(d))
	})
}

func (p *Policy) hasAskedSecret(d *domain) bool {
	return slices.ContainsFunc(d.Secrets, func(s v1alpha1.SecretRule) bool { return slices.Contains(p.request.secrets, s.Name) })
}

// secretsOf returns those of an entry's secrets that this sandbox has.
func (p *Policy) secretsOf(d *domain) []v1alpha1.SecretRule {
	return slices.DeleteFunc(slices.Clone(d.Secrets), func(s v1alpha1.SecretRule) bool {
		return d.offered && !slices.Contains(p.request.secrets, s.Name)
	})
}

// Placeholders returns the variables that stand for this sandbox's secrets.
func (p *Policy) Placeholders() map[string]string {
	variables := map[string]string{}
	// Offered entries come last, so if two secrets share a variable, the one that the sandbox asked for wins.
	for _, d := range p.inspected {
		for _, secret := range p.secretsOf(d) {
			if secret.Env != "" {
				variables[secret.Env] = egresswire.Placeholder(secret.Name)
			}
		}
	}
	return variables
}

// InspectsAny reports whether the sandbox has, or could ask for, a host whose requests egress inspects.
func (p *Policy) InspectsAny() bool { return len(p.inspected) > 0 }
