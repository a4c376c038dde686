// Package proxy is the HTTP proxy: it forwards plain requests and opens CONNECT tunnels to allowed hosts.
package proxy

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/egress/internal/audit"
	"github.com/paddock-sandbox/paddock/egress/internal/authority"
	"github.com/paddock-sandbox/paddock/egress/internal/callers"
	"github.com/paddock-sandbox/paddock/egress/internal/resolve"
	"github.com/paddock-sandbox/paddock/egress/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/runtime/connlimit"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const (
	maxHeaderBytes = 16 << 10
	headerTimeout  = 15 * time.Second
	keepAlive      = 90 * time.Second
	// headerReason marks a response that comes from egress and not from the server, and gives the reason.
	headerReason = "Paddock-Egress"
	unreachable  = "Unreachable"
)

// Proxy serves the connections of a connlimit.Listener.
type Proxy struct {
	Directory *callers.Directory
	Resolver  *resolve.Resolver
	Log       *audit.Log
	// Dial is given only addresses that have been checked, never a name.
	Dial func(context.Context, netip.AddrPort) (net.Conn, error)
	// IdleTimeout ends a tunnel or request that moves no byte either way.
	IdleTimeout time.Duration
	// Via is the operator's own proxy to the internet, if there is one.
	Via *url.URL

	// The remaining fields are for hosts whose requests are inspected. Roots verifies those hosts' certificates.
	Roots     *x509.CertPool
	Secrets   *secrets.Store
	Authority func() *authority.Authority
}

// Server returns the proxy's server. Ending ctx cuts every tunnel.
func (p *Proxy) Server(ctx context.Context) *http.Server {
	return connlimit.Guard(&http.Server{
		Handler:           http.HandlerFunc(p.serve),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       keepAlive,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	})
}

// exchange is one request or tunnel. Whatever ends it early calls cancel.
type exchange struct {
	*Proxy
	audit.Request
	ctx    context.Context
	cancel context.CancelCauseFunc
	caller *connlimit.Conn
	// inspected is set if egress reads each request to the host, for path rules, secrets or an identity.
	inspected bool
}

// name returns the host in canonical form, or "" if it is not a name.
func (e *exchange) name() string {
	name, _ := egresswire.CanonicalName(e.Host)
	return name
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	caller := connlimit.Of(r)
	e := &exchange{Proxy: p, caller: caller, Request: audit.Request{Source: caller.Source, Protocol: audit.HTTP}}
	if r.Method == http.MethodConnect {
		e.Protocol = audit.Connect
	}
	e.ctx, e.cancel = context.WithCancelCause(r.Context())
	defer e.cancel(nil)

	if denial := e.admit(r); denial != nil {
		e.refuse(w, denial)
		return
	}
	caller.Recognise(e.Sandbox.Namespace)
	defer func() { // Deferred, because a response that is cut short ends in a panic.
		if denial, ok := errors.AsType[*allow.Denial](context.Cause(e.ctx)); ok {
			e.Log.Deny(e.Request, denial)
		}
	}()
	tunnel := r.Method == http.MethodConnect
	if e.inspected = e.Sandbox.Policy().Inspects(e.Host, e.Port); e.inspected && tunnel {
		e.openTunnel(w)
		return
	}
	upstream, err := e.open(e.ctx, e.cancel, tunnel)
	if err != nil {
		e.refuse(w, err)
		return
	}
	defer upstream.Close()
	// On cancellation, close both connections. Nothing else unblocks a copy to a peer that does not read.
	defer context.AfterFunc(e.ctx, func() {
		_ = upstream.Close()
		_ = caller.Close()
	})()
	if tunnel {
		e.tunnel(w, upstream)
	} else {
		e.forward(w, r, upstream)
	}
}

// admit identifies the sandbox and the destination, and applies the sandbox's rate and connection limits.
func (e *exchange) admit(r *http.Request) *allow.Denial {
	var malformed, unknown *allow.Denial
	e.Host, e.Port, malformed = destination(r)
	switch e.Sandbox, unknown = e.Directory.Identify(e.ctx, e.Source); {
	case unknown != nil:
		return unknown
	case !e.Sandbox.Requests.Allow():
		return rateLimited()
	case e.caller.Exceeded > 0:
		return allow.Denyf(allow.TooManyConnections,
			"This sandbox has its limit of %d connections open. "+
				"Close some, or have an operator raise egress.maxConnectionsPerSandbox or egress.replicas.", e.caller.Exceeded)
	case malformed != nil:
		return malformed
	}
	return e.Directory.Confirm(e.ctx, e.Sandbox)
}

func rateLimited() *allow.Denial {
	return allow.Denyf(allow.RateLimited,
		"This sandbox makes more than %d requests a second. Slow down, or reuse connections.", callers.RequestRate)
}

// destination reads the request line. net/http has already dropped a Host header that differs from it.
func destination(r *http.Request) (string, uint16, *allow.Denial) {
	host, port := r.URL.Hostname(), r.URL.Port()
	switch {
	case host == "":
		return "", 0, allow.Denyf(allow.BadRequest,
			"This is a proxy, and the request names no host. Set HTTP_PROXY and HTTPS_PROXY to this address.")
	case r.Method == http.MethodConnect:
	case r.URL.Scheme == "http":
		port = cmp.Or(port, "80")
	default:
		return host, 0, allow.Denyf(allow.BadRequest,
			"Only http:// addresses are forwarded. For https://, use a client that sends CONNECT, such as curl.")
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return host, 0, allow.Denyf(allow.BadRequest, "The request needs a port from 1 to 65535, as in example.com:443.")
	}
	return host, uint16(number), nil
}

// refuse answers with an error, and closes the connection.
func (e *exchange) refuse(w http.ResponseWriter, err error) {
	// net/http drains some of an unread body before it closes, so set a deadline in case the caller never sends it.
	_ = e.caller.SetDeadline(time.Now().Add(headerTimeout))
	w.Header().Set("Connection", "close")
	e.explain(w, err)
}

// explain answers with a denial, which it records, or with a failure to reach an allowed host.
func (e *exchange) explain(w http.ResponseWriter, err error) {
	status, reason := http.StatusBadGateway, unreachable
	text := fmt.Sprintf("%s is allowed, but port %d of it gave no answer: %v.", e.Host, e.Port, err)
	if denial, ok := errors.AsType[*allow.Denial](err); ok {
		e.Log.Deny(e.Request, denial)
		status, reason, text = statusOf(denial.Reason), string(denial.Reason), denial.Text
	}
	w.Header().Set(headerReason, reason)
	http.Error(w, "Paddock: "+text, status)
}

func statusOf(reason allow.Reason) int {
	switch reason {
	case allow.BadRequest:
		return http.StatusBadRequest
	case allow.UnreadableAnswer:
		return http.StatusBadGateway
	case allow.RateLimited, allow.TooManyConnections:
		return http.StatusTooManyRequests
	default:
		return http.StatusForbidden
	}
}
