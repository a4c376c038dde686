// Package allow decides which names and addresses a fence's rules open. It does no I/O.
package allow

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/egresswire"
)

const dnsPort = 53

// Policy is one fence's rules and one sandbox's request, ready for lookups. It never changes. The zero Policy allows nothing.
type Policy struct {
	// standing is open to every sandbox of the fence, and offered to those that ask.
	standing, offered outside
	// services maps a Service's full name to its ports.
	services  map[string][]uint16
	ranges    []openRange
	noDNSPort bool
	request   request
	// search is the search list of the fence's pods.
	search []string
}

// outside is a set of hosts outside the cluster.
type outside struct {
	// Each maps a name to its ports. The key of a wildcard is what follows "*.".
	domains, wildcards map[string][]uint16
	internet           bool
}

func newOutside() outside {
	return outside{domains: map[string][]uint16{}, wildcards: map[string][]uint16{}}
}

func (o *outside) add(domains []egresswire.Domain, internet bool) {
	o.internet = o.internet || internet
	for _, domain := range domains {
		if suffix, wild := strings.CutPrefix(domain.Name, "*."); wild {
			add(o.wildcards, suffix, domain.Ports)
		} else {
			add(o.domains, domain.Name, domain.Ports)
		}
	}
}

// New returns the policy of sandboxes in a namespace. Several sets of rules add up, as network policies do.
func New(namespace, clusterDomain string, sets ...egresswire.Rules) *Policy {
	p := &Policy{
		standing: newOutside(), offered: newOutside(), services: map[string][]uint16{},
		search: []string{namespace + ".svc." + clusterDomain, "svc." + clusterDomain, clusterDomain},
	}
	for _, rules := range sets {
		p.standing.add(rules.Domains, rules.PublicInternet)
		p.offered.add(rules.OnRequest.Domains, rules.OnRequest.PublicInternet)
		p.noDNSPort = p.noDNSPort || rules.NoDNSPort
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
	if name, valid := egresswire.CanonicalName(name); valid {
		names[name] = append(names[name], ports...)
	}
}

// Target is something that a policy allows.
type Target struct {
	By Reason
	// Name is the full name to look up. A target that was asked for by address has an Address instead.
	Name    string
	Address netip.Addr
	ports   []uint16
}

// Lookup decides on a DNS question, whose name is a full one.
func (p *Policy) Lookup(question string) (Target, *Denial) {
	if name, valid := egresswire.CanonicalName(question); valid {
		if targets := slices.Concat(p.asService(name), p.asDomain(name), p.asPublic(name)); len(targets) > 0 {
			return targets[0], nil
		}
		if p.inCluster(name) {
			return Target{}, Denyf(NameNotAllowed,
				"%s is not an allowed Service. Add it to spec.egress.services of the SandboxPolicy, unless it is only a denied domain with a search suffix.", name)
		}
		question = name
	}
	return Target{}, p.notListed(question)
}

// SearchStep reports whether a question is only a resolver trying its search list on an allowed name.
func (p *Policy) SearchStep(question string) bool {
	name, _ := egresswire.CanonicalName(question)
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
	if port == dnsPort && p.noDNSPort {
		return Target{}, Denyf(PortNotAllowed, "Port %d would lead round Cilium's DNS filter, so no policy opens it.", port)
	}
	if address, err := netip.ParseAddr(host); err == nil {
		by, denial := p.literal(address.Unmap(), port)
		return Target{By: by, Address: address.Unmap()}, denial
	}
	name, valid := egresswire.CanonicalName(host)
	if !valid {
		return Target{}, Denyf(BadRequest, "%.260q is not a host name or an IP address. Write an international name in its xn-- form.", host)
	}
	targets := p.meanings(name)
	if len(targets) == 0 {
		return Target{}, p.notListed(name)
	}
	for _, target := range targets {
		if target.By == ByInternet || slices.Contains(target.ports, port) {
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
	return slices.Concat(p.asDomain(name), services, p.asPublic(name))
}

func (p *Policy) asDomain(name string) []Target {
	var targets []Target
	for _, set := range p.openTo(p.request.onName(name)) {
		targets = append(targets, matches(ByDomain, name, set.domains, set.wildcards)...)
	}
	return targets
}

// asPublic leaves out the cluster's names, so that the switch for the internet cannot be used to map the cluster.
func (p *Policy) asPublic(name string) []Target {
	if !p.internetOpenTo(p.request.onName(name)) || egresswire.Parent(name) == "" || p.inCluster(name) {
		return nil
	}
	return []Target{{By: ByInternet, Name: name}}
}

func (p *Policy) inCluster(name string) bool {
	return slices.ContainsFunc(p.search, func(suffix string) bool { return strings.HasSuffix(name, "."+suffix) })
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
	if ports, found := parents[egresswire.Parent(name)]; found {
		targets = append(targets, Target{By: by, Name: name, ports: ports})
	}
	return targets
}

func (p *Policy) notListed(name string) *Denial {
	if p.request.onName(name).denies() {
		return deniedByClaim(name)
	}
	if p.offered.internet || len(matches(ByDomain, name, p.offered.domains, p.offered.wildcards)) > 0 {
		return Denyf(NameNotAllowed, "This sandbox has not asked for %s. Its owner can, with `paddock allow --sandbox` or E2B's update_network.", name)
	}
	return Denyf(NameNotAllowed, "This sandbox may not reach %s. Add it to spec.egress.domains of its SandboxPolicy, or to spec.egress.services if it is a Service.", name)
}
