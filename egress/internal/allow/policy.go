// Package allow decides which names and addresses a fence's rules open. It does no I/O.
package allow

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const dnsPort = 53

// Policy is one fence's rules and one sandbox's request, ready for lookups. It never changes. The zero Policy allows nothing.
type Policy struct {
	// domains maps a name or a wildcard to its entries. inspected has those whose requests egress reads.
	domains   map[string][]*domain
	inspected []*domain
	// internet is open to every sandbox of the fence, and internetOffered to those that ask.
	internet, internetOffered bool
	// services maps a Service's full name to its ports.
	services  map[string][]v1alpha1.Port
	ranges    []openRange
	noDNSPort bool
	request   request
	// search is the search list of the fence's pods.
	search []string
}

// New returns the policy of sandboxes in a namespace.
func New(namespace, clusterDomain string, rules *v1alpha1.CompiledPolicySpec) *Policy {
	p := &Policy{
		domains: map[string][]*domain{}, services: map[string][]v1alpha1.Port{},
		internet: rules.PublicInternet, internetOffered: rules.OnRequest.PublicInternet, noDNSPort: rules.NoDNSPort,
		search: []string{namespace + ".svc." + clusterDomain, "svc." + clusterDomain, clusterDomain},
	}
	p.addDomains(rules.Domains, false)
	p.addDomains(rules.OnRequest.Domains, true)
	for _, service := range rules.Services {
		name := service.Name + "." + service.Namespace + ".svc." + clusterDomain
		p.services[name] = append(p.services[name], service.Ports...)
	}
	for _, r := range rules.CIDRs {
		if prefix, err := netip.ParsePrefix(r.CIDR); err == nil {
			p.ranges = append(p.ranges, openRange{prefix, r.Ports, egresswire.Closed(prefix)})
		}
	}
	return p
}

// Target is something that a policy allows.
type Target struct {
	By Reason
	// Name is the full name to look up. A target that was asked for by address has an Address instead.
	Name    string
	Address netip.Addr
	ports   []v1alpha1.Port
}

// Lookup decides on a DNS question, whose name is a full one.
func (p *Policy) Lookup(question string) (Target, *Denial) {
	if name, valid := egresswire.CanonicalName(question); valid {
		if targets := slices.Concat(p.asService(name), p.asDomain(name), p.asPublic(name)); len(targets) > 0 {
			return targets[0], nil
		}
		if p.inCluster(name) {
			return Target{}, Denyf(NameNotAllowed,
				"%s is not an allowed Service. Add it to spec.egress.services of the SandboxPolicy, "+
					"unless it is only a denied domain with a search suffix.", name)
		}
		question = name
	}
	return Target{}, p.notListed(question)
}

// SearchStep reports whether a DNS question is just an allowed name with a suffix from the resolver's search list.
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
		return Target{}, Denyf(PortNotAllowed,
			"Port %d is kept for the fence check, and no policy opens it. Use another port.", port)
	}
	if port == dnsPort && p.noDNSPort {
		return Target{}, Denyf(PortNotAllowed, "Port %d would bypass Cilium's DNS filter, so no policy opens it.", port)
	}
	if address, err := netip.ParseAddr(host); err == nil {
		by, denial := p.literal(address.Unmap(), port)
		return Target{By: by, Address: address.Unmap()}, denial
	}
	name, valid := egresswire.CanonicalName(host)
	if !valid {
		return Target{}, Denyf(BadRequest,
			"%.260q is not a host name or an IP address. Write an international name in its xn-- form.", host)
	}
	targets := p.meanings(name)
	if len(targets) == 0 {
		return Target{}, p.notListed(name)
	}
	for _, target := range targets {
		if target.By == ByInternet || slices.Contains(target.ports, v1alpha1.Port(port)) {
			return target, nil
		}
	}
	return Target{}, Denyf(PortNotAllowed,
		"This sandbox may reach %s, but not on port %d. Add the port to that entry of its SandboxPolicy.", name, port)
}

// meanings returns the entries that a name can stand for, with or without the search list.
func (p *Policy) meanings(name string) []Target {
	services := p.asService(name)
	for _, suffix := range p.search {
		services = append(services, p.asService(name+"."+suffix)...)
	}
	// Try shorter names first: a.b means Service a in namespace b, before it means pod a of this namespace's Service b.
	slices.SortStableFunc(services, func(a, b Target) int { return strings.Count(a.Name, ".") - strings.Count(b.Name, ".") })
	return slices.Concat(p.asDomain(name), services, p.asPublic(name))
}

func (p *Policy) asDomain(name string) []Target {
	var targets []Target
	for _, d := range p.open(name) {
		targets = append(targets, Target{By: ByDomain, Name: name, ports: d.Ports})
	}
	return targets
}

// asPublic treats a name as a public host. It leaves out cluster names, so that internet access cannot be used to map
// the cluster.
func (p *Policy) asPublic(name string) []Target {
	if !p.internetOpenTo(p.request.onName(name)) || egresswire.Parent(name) == "" || p.inCluster(name) {
		return nil
	}
	return []Target{{By: ByInternet, Name: name}}
}

func (p *Policy) inCluster(name string) bool {
	return slices.ContainsFunc(p.search, func(suffix string) bool { return strings.HasSuffix(name, "."+suffix) })
}

// asService matches a Service's name, or that name with one more label, which is a pod of a headless Service.
func (p *Policy) asService(name string) []Target {
	var targets []Target
	for _, service := range []string{name, egresswire.Parent(name)} {
		if ports, found := p.services[service]; found {
			targets = append(targets, Target{By: ByService, Name: name, ports: ports})
		}
	}
	return targets
}

func (p *Policy) notListed(name string) *Denial {
	if p.request.onName(name).denies() {
		return deniedByClaim(name)
	}
	if p.internetOffered || len(p.listed(name)) > 0 {
		return Denyf(NameNotAllowed,
			"This sandbox has not asked for %s. Its owner can, with `paddock allow --sandbox` or E2B's update_network.", name)
	}
	return Denyf(NameNotAllowed,
		"This sandbox may not reach %s. Add it to spec.egress.domains of its SandboxPolicy, "+
			"or to spec.egress.services if it is a Service. `paddock allow` does either.", name)
}
