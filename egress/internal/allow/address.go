package allow

import (
	"net/netip"
	"slices"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

var (
	// special lists the IPv4 and global IPv6 ranges that are not on the public internet. It leaves out the
	// documentation ranges, which are unrouted except in test labs, where they stand in for the internet.
	special = prefixes(
		"10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",
		"192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "240.0.0.0/4",
		"2001::/23", "2002::/16",
	)
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// thisNetwork holds 0.0.0.0, which a dial takes to mean the machine itself.
	thisNetwork = netip.MustParsePrefix("0.0.0.0/8")

	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
	// endInIPv4 is NAT64's two prefixes, and the IPv4-compatible and IPv4-translated forms.
	endInIPv4 = prefixes("64:ff9b::/96", "64:ff9b:1::/48", "::/96", "::ffff:0:0:0/96")
)

type openRange struct {
	prefix netip.Prefix
	ports  []v1alpha1.Port
	closed []netip.Prefix
}

// AnyPort stands for the port of a DNS question, which has none.
const AnyPort = 0

// Resolved decides on an address that an allowed name resolved to.
func (p *Policy) Resolved(target Target, address netip.Addr, port uint16) *Denial {
	address = address.Unmap()
	if denial := closed(address); denial != nil {
		return Denyf(denial.Reason, "%s resolves to an address that is closed. %s", target.Name, denial.Text)
	}
	inner, wraps := embedded(address)
	if nat64.Contains(address) {
		// This is how an IPv6-only cluster sees every IPv4 host.
		address, wraps = inner, false
	}
	if target.By != ByService && p.request.onName(target.Name) != allowedByEntry &&
		p.request.onAddress(address, inner) == deniedByEntry {
		return deniedByClaim(target.Name + " at " + address.String())
	}
	open := func(a netip.Addr) bool {
		return Public(a) || p.lists(a, port) || (target.By == ByService && a.IsGlobalUnicast())
	}
	if open(address) && (!wraps || open(inner)) {
		return nil
	}
	if target.By == ByInternet { // No operator has named this host, so the sandbox is not told its address.
		return Denyf(PrivateAddress,
			"%s has no public address. To reach it, add its range to spec.egress.cidrs of the sandbox's SandboxPolicy.",
			target.Name)
	}
	return Denyf(PrivateAddress,
		"%s resolves to %s, which is not a public address. "+
			"If that is meant, add its range, with this port, to spec.egress.cidrs of the sandbox's SandboxPolicy.",
		target.Name, address)
}

// literal decides on a host that was given as an IP address.
func (p *Policy) literal(address netip.Addr, port uint16) (Reason, *Denial) {
	if denial := closed(address); denial != nil {
		return "", denial
	}
	inner, wraps := embedded(address)
	switch pref := p.request.onAddress(address, inner); {
	case pref.denies():
		return "", deniedByClaim(address.String())
	case p.lists(address, port) && (!wraps || Public(inner) || p.lists(inner, port)):
		return ByRange, nil
	case Public(address) && p.internetOpenTo(pref):
		return ByInternet, nil
	}
	return "", Denyf(AddressNotAllowed,
		"This sandbox may not reach %s. Use an allowed name, "+
			"or add the address and port to spec.egress.cidrs of its SandboxPolicy.", netip.AddrPortFrom(address, port))
}

func (p *Policy) lists(address netip.Addr, port uint16) bool {
	return slices.ContainsFunc(p.ranges, func(r openRange) bool {
		return r.prefix.Contains(address) && !within(r.closed, address) &&
			(port == AnyPort || len(r.ports) == 0 || slices.Contains(r.ports, v1alpha1.Port(port)))
	})
}

// closed refuses the addresses that no rule opens.
func closed(address netip.Addr) *Denial {
	inner, _ := embedded(address)
	for _, a := range []netip.Addr{address, inner} {
		switch {
		case within(egresswire.Metadata, a):
			return Denyf(ClosedAddress, "%s is a cloud metadata address, which no policy opens.", address)
		case a.IsUnspecified() || a.IsMulticast() || a.Zone() != "" || thisNetwork.Contains(a):
			return Denyf(ClosedAddress, "%s is not the address of one host, so no policy opens it.", address.WithZone(""))
		}
	}
	return nil
}

// Public reports whether an address is on the internet.
func Public(address netip.Addr) bool {
	return (address.Is4() || globalIPv6.Contains(address)) && !within(special, address)
}

// embedded returns the IPv4 address that a translator or tunnel would deliver an IPv6 address to.
func embedded(address netip.Addr) (netip.Addr, bool) {
	bytes := address.As16()
	switch {
	case sixToFour.Contains(address):
		return netip.AddrFrom4([4]byte(bytes[2:6])), true
	case within(endInIPv4, address) && !address.IsLoopback():
		return netip.AddrFrom4([4]byte(bytes[12:])), true
	}
	return netip.Addr{}, false
}

func within(list []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(list, func(p netip.Prefix) bool { return p.Contains(address) })
}

func prefixes(texts ...string) []netip.Prefix {
	list := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		list[i] = netip.MustParsePrefix(text)
	}
	return list
}
