package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
)

const (
	dialTimeout = 15 * time.Second
	// nextAddressAfter is how long one address gets when the name has more.
	nextAddressAfter = 3 * time.Second
)

var errIdle = errors.New("idle for too long")

// open checks the destination and connects to it. From then on, a policy that would have refused it ends the exchange.
func (e *exchange) open() (*upstream, error) {
	policy := e.Sandbox.Policy()
	target, denial := policy.Connect(e.Host, e.Port)
	if denial != nil {
		return nil, denial
	}
	var conn net.Conn
	var address netip.Addr
	addresses, err := e.Resolver.Addresses(e.ctx, policy, target, e.Port)
	if err == nil {
		conn, address, err = e.dialAny(addresses)
	}
	if err != nil {
		if _, denied := errors.AsType[*allow.Denial](err); !denied {
			e.Log.Allow(e.Request, target.By, address, err)
		}
		return nil, err
	}
	denial = e.Sandbox.Hold(e.ctx, e.cancel, func(policy *allow.Policy) *allow.Denial {
		target, denial := policy.Connect(e.Host, e.Port)
		if denial != nil || target.Address.IsValid() {
			return denial
		}
		return policy.Resolved(target, address, e.Port)
	})
	if denial != nil {
		_ = conn.Close()
		return nil, denial
	}
	e.Log.Allow(e.Request, target.By, address, nil)
	idle := time.AfterFunc(e.IdleTimeout, func() { e.cancel(errIdle) })
	context.AfterFunc(e.ctx, func() { idle.Stop() })
	return &upstream{Conn: conn, moved: func() { idle.Reset(e.IdleTimeout) }}, nil
}

func (e *exchange) dialAny(addresses []netip.Addr) (conn net.Conn, address netip.Addr, err error) {
	deadline := time.Now().Add(dialTimeout)
	for i := 0; i < len(addresses) && time.Now().Before(deadline); i++ {
		limit := time.Until(deadline)
		if i < len(addresses)-1 {
			limit = min(limit, nextAddressAfter)
		}
		ctx, cancel := context.WithTimeout(e.ctx, limit)
		conn, err = e.Dial(ctx, netip.AddrPortFrom(addresses[i], e.Port))
		cancel()
		if err == nil {
			return conn, addresses[i], nil
		}
	}
	return nil, address, err
}

// upstream is the connection to an allowed host. It reports each time that bytes move.
type upstream struct {
	net.Conn
	moved func()
}

func (u *upstream) Read(p []byte) (int, error) {
	n, err := u.Conn.Read(p)
	if n > 0 {
		u.moved()
	}
	return n, err
}

func (u *upstream) Write(p []byte) (int, error) {
	n, err := u.Conn.Write(p)
	if n > 0 {
		u.moved()
	}
	return n, err
}

// CloseWrite passes on a half-close.
func (u *upstream) CloseWrite() error {
	if tcp, ok := u.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return u.Close()
}
