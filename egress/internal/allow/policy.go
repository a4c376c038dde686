// Package allow decides which names and addresses a fence's rules open. It does no I/O.
package allow

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/egresswire"
)

// Policy is one fence's rules, ready for lookups. It never changes. The zero Policy allows nothing.
type Policy struct {
	// Each maps a name to its ports. The key of a wildcard is what follows "*.", and that of a Service its full name.
	domains, wildcards, services map[string][]uint16
	ranges                       []openRange
	// search is the search list of the fence's pods.
	search []string
}

// New returns the policy of sandboxes in a namespace. Several sets of rules add up, as network policies do.
func New(namespace, clusterDomain string, sets ...egresswire.Rules) *Policy {
	p := &Policy{
		domains: map[string][]uint16{}, wildcards: map[string][]uint16{}, services: map[string][]uint16{},
		search: []string{namespace + ".svc." + clusterDomain, "svc." + clusterDomain, clusterDomain},
	}
	for _, rules := range sets {
		for _, domain := range rules.Domains {
			if suffix, wild := strings.CutPrefix(domain.Name, "*."); wild {
				add(p.wildcards, suffix, domain.Ports)
			} else {
				add(p.domains, domain.Name, domain.Ports)
			}
		}
		for _, service := range rules.Services {
			add(p.services, service.Name+"."+service.Namespace+".svc."+clusterDomain, service.Ports)
		}
		for _, r := range rules.Ranges {
			p.ranges = append(p.ranges, openRange{r, egresswire.Closed(r.Prefix)})
		}
	}
	return p
}

func add(names map[string][]uint16, name string, ports []uint16) {
	if name, valid := Canonical(name); valid {
		names[name] = append(names[name], ports...)
	}
}

// Target is something that a policy allows.
type Target struct {
	By Reason
	// Name is the full name to look up. A target allowed ByRange has an Address instead.
	Name    string
	Address netip.Addr
	ports   []uint16
}

// Lookup decides on a DNS question, whose name is a full one.
func (p *Policy) Lookup(question string) (Target, *Denial) {
	if name, valid := Canonical(question); valid {
		if targets := append(p.asService(name), p.asDomain(name)...); len(targets) > 0 {
			return targets[0], nil
		}
		if slices.ContainsFunc(p.search, func(suffix string) bool { return strings.HasSuffix(name, "."+suffix) }) {
			return Target{}, Denyf(NameNotAllowed,
				"%s is not an allowed Service. Add it to spec.egress.services of the SandboxPolicy, unless it is only a denied domain with a search suffix.", name)
		}
	}
	return Target{}, notListed(question)
}

// SearchStep reports whether a question is only a resolver trying its search list on an allowed name.
func (p *Policy) SearchStep(question string) bool {
	name, _ := Canonical(question)
	return slices.ContainsFunc(p.search, func(suffix string) bool {
		typed, found := strings.CutSuffix(name, "."+suffix)
		return found && len(p.meanings(typed)) > 0
	})
}

// Connect decides on a host, as a program would write it, and a TCP port.
// The addresses that a name resolves to still have to pass Resolved.
func (p *Policy) Connect(host string, port uint16) (Target, *Denial) {
	if port == egresswire.CanaryPort {
		return Target{}, Denyf(PortNotAllowed, "Port %d is kept for the fence check, and no policy opens it. Use another port.", port)
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return Target{By: ByRange, Address: address.Unmap()}, p.literal(address.Unmap(), port)
	}
	name, valid := Canonical(host)
	if !valid {
		return Target{}, Denyf(BadRequest, "%.260q is not a host name or an IP address. Write an international name in its xn-- form.", host)
	}
	targets := p.meanings(name)
	if len(targets) == 0 {
		return Target{}, notListed(name)
	}
	for _, target := range targets {
		if slices.Contains(target.ports, port) {
			return target, nil
		}
	}
	return Target{}, Denyf(PortNotAllowed, "This sandbox may reach %s, but not on port %d. Add the port to that entry of its SandboxPolicy.", name, port)
}

// meanings returns the entries that a name can stand for, with or without the search list.
func (p *Policy) meanings(name string) []Target {
	services := p.asService(name)
	for _, suffix := range p.search {
		services = append(services, p.asService(name+"."+suffix)...)
	}
	// a.b is Service a in namespace b before it is pod a of this namespace's Service b.
	slices.SortStableFunc(services, func(a, b Target) int { return strings.Count(a.Name, ".") - strings.Count(b.Name, ".") })
	return append(p.asDomain(name), services...)
}

func (p *Policy) asDomain(name string) []Target {
	return matches(ByDomain, name, p.domains, p.wildcards)
}

// asService also takes one more label, which names a pod of a headless Service.
func (p *Policy) asService(name string) []Target {
	return matches(ByService, name, p.services, p.services)
}

func matches(by Reason, name string, exact, parents map[string][]uint16) []Target {
	var targets []Target
	if ports, found := exact[name]; found {
		targets = append(targets, Target{By: by, Name: name, ports: ports})
	}
	if ports, found := parents[parent(name)]; found {
		targets = append(targets, Target{By: by, Name: name, ports: ports})
	}
	return targets
}

func notListed(name string) *Denial {
	return Denyf(NameNotAllowed, "This sandbox may not reach %s. Add it to spec.egress.domains of its SandboxPolicy, or to spec.egress.services if it is a Service.", name)
}
