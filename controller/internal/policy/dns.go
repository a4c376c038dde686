package policy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// forCilium returns the names that Cilium opens, or nil if it has none to filter.
func (r rules) forCilium() *v1alpha1.Egress {
	if r.named == nil {
		return nil
	}
	direct := &v1alpha1.Egress{Services: r.named.Services}
	all := slices.Concat(r.named.Domains, r.named.OnRequest.Domains)
	for _, domain := range r.named.Domains {
		// Cilium must not open a host whose requests egress inspects, or a direct connection would bypass its path
		// rules.
		inspected := slices.ContainsFunc(all, func(other v1alpha1.DomainRule) bool {
			return other.Inspected() && (egresswire.Covers(domain.Name, other.Name) || egresswire.Covers(other.Name, domain.Name)) &&
				slices.ContainsFunc(other.Ports, func(port v1alpha1.Port) bool { return slices.Contains(domain.Ports, port) })
		})
		if !inspected && !r.onlyByProxy {
			direct.Domains = append(direct.Domains, domain)
		}
	}
	return direct
}

// leaveDNSToCilium removes port 53 from every entry. Network policies are additive, so a plain rule that reached the
// resolver would bypass Cilium's DNS filter.
func (r *rules) leaveDNSToCilium() {
	open := r.egress
	r.egress = nil
	for _, rule := range open {
		if rule.Ports = without(rule.Ports, dnsPort, corev1.ProtocolTCP, corev1.ProtocolUDP); len(rule.Ports) > 0 {
			r.egress = append(r.egress, rule)
		}
	}
	const why = "Port 53 of %s would get round Cilium's DNS filter: list the names to look up under domains."
	for _, entry := range r.named.CIDRs {
		if slices.Contains(entry.Ports, dnsPort) {
			r.leaveOut(why, entry.CIDR)
		}
	}
	for _, entry := range slices.Concat(r.named.Domains, r.named.OnRequest.Domains) {
		if slices.Contains(entry.Ports, dnsPort) {
			r.leaveOut(why, entry.Name)
		}
	}
	r.named.NoDNSPort = true
	// Cilium's CIDR rules exclude pods and nodes, but the proxy's do not. So give the proxy the CIDRs only if the
	// policy uses a feature that needs the proxy.
	if !r.usesProxy {
		r.named.CIDRs = nil
	}
}
