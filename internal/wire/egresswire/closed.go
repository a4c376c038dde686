package egresswire

import (
	"net/netip"
	"slices"
)

// Metadata lists the addresses at which clouds hand out a node's credentials. No rule opens them.
var Metadata = prefixes(
	"169.254.169.254/32", // most clouds
	"169.254.169.252/32", // GKE's metadata server
	"169.254.170.2/32",   // ECS tasks
	"169.254.170.23/32",  // EKS Pod Identity
	"fd00:ec2::254/128",
	"fd00:ec2::23/128",
	"fd20:ce::254/128",   // Google Cloud
	"168.63.129.16/32",   // Azure's WireServer
	"100.100.100.200/32", // Alibaba Cloud
	"192.0.0.192/32",     // Oracle Cloud
)

// local lists the ranges that mean "this machine" or "this link".
var local = prefixes("127.0.0.0/8", "169.254.0.0/16", "::1/128", "fe80::/10")

// Closed returns the parts of an allowed range that stay blocked. Metadata addresses always do. A loopback or
// link-local range does too, unless the allowed range equals it or lies inside it. If the result is the allowed range
// itself, nothing is left open.
func Closed(allowed netip.Prefix) []netip.Prefix {
	var closed []netip.Prefix
	for _, part := range local {
		if allowed.Bits() < part.Bits() && allowed.Contains(part.Addr()) {
			closed = append(closed, part)
		}
	}
	for _, address := range Metadata {
		if allowed.Contains(address.Addr()) && !slices.ContainsFunc(closed, address.Overlaps) {
			closed = append(closed, address)
		}
	}
	return closed
}

func prefixes(texts ...string) []netip.Prefix {
	list := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		list[i] = netip.MustParsePrefix(text)
	}
	return list
}
