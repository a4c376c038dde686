package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/egress/internal/callers"
)

type ports struct{ proxy, dns, check, canary, health, tally int }

// sockets is everything that a replica listens on.
type sockets struct {
	proxy, dnsTCP, check, canary, health, tally *net.TCPListener
	dnsUDP                                      *net.UDPConn
}

// listen opens the ports on one address, or on all if ip is nil.
func listen(ip net.IP, p ports) (*sockets, error) {
	var failures []error
	tcp := func(port int) *net.TCPListener {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip, Port: port})
		failures = append(failures, err)
		return listener
	}
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: ip, Port: p.dns})
	s := &sockets{
		canary: tcp(p.canary), check: tcp(p.check), proxy: tcp(p.proxy), dnsTCP: tcp(p.dns), dnsUDP: udp,
		health: tcp(p.health), tally: tcp(p.tally),
	}
	return s, errors.Join(append(failures, err)...)
}

// close takes the canary last: it must be up whenever the check port answers.
func (s *sockets) close() {
	for _, socket := range []io.Closer{s.proxy, s.dnsTCP, s.dnsUDP, s.health, s.tally, s.check, s.canary} {
		_ = socket.Close()
	}
}

// dial connects for the proxy, but not to this replica's metrics, which name other tenants' sandboxes.
// No network policy applies to a pod's traffic to itself.
func (s *sockets) dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if int(to.Port()) == s.health.Addr().(*net.TCPAddr).Port && isOwn(to.Addr()) {
		return nil, allow.Denyf(allow.ClosedAddress, "%s is egress's own metrics port, which no policy opens.", to)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", to.String())
}

func isOwn(address netip.Addr) bool {
	own, err := net.InterfaceAddrs()
	return err != nil || address.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && callers.AddressOf(&net.TCPAddr{IP: network.IP}) == address
	})
}
