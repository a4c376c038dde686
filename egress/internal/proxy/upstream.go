package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"time"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/egress/internal/resolve"
)

const (
	dialTimeout = 15 * time.Second
	// nextAddressAfter is how long one address gets when the name has more.
	nextAddressAfter = 3 * time.Second
)

var errIdle = errors.New("idle for too long")

// dialError is a failure to reach an allowed host. Its text contains nothing that the host sent, so a sandbox may see
// it.
type dialError struct{ error }

// open checks the destination against the policy and connects to it. If the policy later changes to refuse it, cancel
// is called. Behind the operator's proxy, tunnel asks for a CONNECT tunnel; without it, the connection is to that proxy
// itself.
func (e *exchange) open(ctx context.Context, cancel context.CancelCauseFunc, tunnel bool) (*upstream, error) {
	policy := e.Sandbox.Policy()
	target, denial := policy.Connect(e.Host, e.Port)
	if denial != nil {
		return nil, denial
	}
	to := &upstream{}
	var address netip.Addr
	addresses, err := e.Resolver.Addresses(ctx, policy, target, e.Port)
	if e.goesVia(target, addresses, err) {
		to.via = e.Via
		to.Conn, err = e.dialVia(ctx, tunnel)
	} else if err == nil {
		to.Conn, address, err = e.dialAny(ctx, addresses)
	}
	if _, denied := errors.AsType[*allow.Denial](err); denied {
		return nil, err
	} else if err != nil {
		e.Log.Allow(e.Request, target.By, address, err)
		return nil, &dialError{err}
	}
	denial = e.Sandbox.Hold(ctx, cancel, func(policy *allow.Policy) *allow.Denial {
		target, denial := policy.Connect(e.Host, e.Port)
		switch {
		case denial == nil && !e.inspected && policy.Inspects(e.Host, e.Port):
			return allow.Denyf(allow.Revoked, "The policy has just got rules for the requests to %s. Connect again.", e.Host)
		case denial != nil || target.Address.IsValid() || !address.IsValid():
			return denial
		}
		return policy.Resolved(target, address, e.Port)
	})
	if denial != nil {
		_ = to.Close()
		return nil, denial
	}
	e.Log.Allow(e.Request, target.By, address, nil)
	idle := time.AfterFunc(e.IdleTimeout, func() { cancel(errIdle) })
	context.AfterFunc(ctx, func() { idle.Stop() })
	to.moved = func() { idle.Reset(e.IdleTimeout) }
	return to, nil
}

// goesVia reports whether to reach a target through the operator's proxy, which is used for the internet and not for
// private addresses.
func (e *exchange) goesVia(target allow.Target, addresses []netip.Addr, lookupErr error) bool {
	if e.Via == nil || target.By == allow.ByService {
		return false
	}
	// Behind such a proxy, external names often do not resolve in the cluster. Let the proxy resolve only names that
	// the policy lists, since any other name might resolve to a private address.
	if errors.Is(lookupErr, resolve.ErrNotFound) || errors.Is(lookupErr, resolve.ErrFailed) {
		return target.By == allow.ByDomain
	}
	return lookupErr == nil && allow.Public(addresses[0])
}

func (e *exchange) dialAny(ctx context.Context, addresses []netip.Addr) (conn net.Conn, address netip.Addr, err error) {
	deadline := time.Now().Add(dialTimeout)
	for i := 0; i < len(addresses) && time.Now().Before(deadline); i++ {
		limit := time.Until(deadline)
		if i < len(addresses)-1 {
			limit = min(limit, nextAddressAfter)
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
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
	// via is the operator's proxy, if that is what was dialled.
	via   *url.URL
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
	if tcp, ok := u.Conn.(halfCloser); ok {
		return tcp.CloseWrite()
	}
	return u.Close()
}
