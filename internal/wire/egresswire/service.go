// Package egresswire is what the controller, egress and the guest agree on about
// traffic out of a sandbox. It has no Kubernetes imports, because the guest uses it.
package egresswire

// ServiceName is the Service in front of egress, in the release's namespace.
const ServiceName = "paddock-egress"

// The ports of an egress pod. The Service has the same ones, except that it serves DNS on 53.
const (
	ProxyPort = 3128
	DNSPort   = 5353
	// CheckPort is open to every sandbox.
	CheckPort = 8090
	// TallyPort is open only to the router, and is not on the Service.
	TallyPort = 8091
	// CanaryPort is blocked for every sandbox, and the fence check tests that. Even rules that allow all ports exclude
	// it, so it is a port that nothing else is likely to use.
	CanaryPort = 61999
)
