// Package egresswire is what the controller, egress and the guest agree on about
// traffic out of a sandbox. It has no Kubernetes imports, because the guest uses it.
package egresswire

import "net/netip"

// ServiceName is the Service in front of egress, in the release's namespace.
const ServiceName = "paddock-egress"

// The ports of an egress pod. The Service has the same ones, except that it serves DNS on 53.
const (
	ProxyPort = 3128
	DNSPort   = 5353
	// CheckPort is open to every sandbox.
	CheckPort = 8090
	// CanaryPort is open to none. Rules for all ports leave it out, so it is one that nothing else uses.
	CanaryPort = 61999
)

// AnnotationRules holds Rules, as JSON, on the NetworkPolicy of a fence: the one
// in the sandbox's namespace whose pod selector is the sandbox's fence label.
// Without it, the proxy and DNS allow that fence nothing.
const AnnotationRules = "paddock.dev/egress"

// Rules is a policy's egress with every default filled in and every bad entry left out.
type Rules struct {
	Domains  []Domain  `json:"domains,omitempty"`
	Services []Service `json:"services,omitempty"`
	Ranges   []Range   `json:"ranges,omitempty"`
	// PublicInternet opens every TCP port of every public address.
	PublicInternet bool `json:"publicInternet,omitempty"`
	// OnRequest is open only to a sandbox whose Request names it.
	OnRequest Offer `json:"onRequest,omitzero"`
	// NoDNSPort closes port 53 everywhere, because Cilium filters lookups and the proxy must not lead round it.
	NoDNSPort bool `json:"noDNSPort,omitempty"`
}

// Offer is what a sandbox may ask for.
type Offer struct {
	Domains        []Domain `json:"domains,omitempty"`
	PublicInternet bool     `json:"publicInternet,omitempty"`
}

// Domain is a name in lower case with no trailing dot. A leading "*." stands for exactly one label.
type Domain struct {
	Name  string   `json:"name"`
	Ports []uint16 `json:"ports"`
}

// Service is a Service whose name may be looked up, and its allowed TCP ports.
type Service struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Ports     []uint16 `json:"ports,omitempty"`
}

// Range is a range of addresses, less what Closed says. No ports means all but CanaryPort.
type Range struct {
	Prefix netip.Prefix `json:"prefix"`
	Ports  []uint16     `json:"ports,omitempty"`
}
