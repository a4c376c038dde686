package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/egress/internal/audit"
	"github.com/paddock-sandbox/paddock/internal/runtime/connlimit"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const (
	maxStreams = 100
	// window is the HTTP/2 flow-control window, which bounds how much body data a peer can make egress buffer.
	window = 256 << 10
)

// openTunnel serves a CONNECT to a host whose requests must be inspected. Egress terminates the connection itself, so
// nothing but HTTP gets through.
func (e *exchange) openTunnel(w http.ResponseWriter) {
	denial := e.Sandbox.Hold(e.ctx, e.cancel, func(policy *allow.Policy) *allow.Denial {
		_, denial := policy.Connect(e.Host, e.Port)
		return denial
	})
	if denial != nil {
		e.refuse(w, denial)
		return
	}
	from, ok := establish(w)
	if !ok {
		return
	}
	defer e.caller.Close()
	defer context.AfterFunc(e.ctx, func() { _ = e.caller.Close() })()

	inner, secure := e.unwrap(from)
	if inner == nil {
		return
	}
	if e.Protocol = audit.HTTP; secure {
		e.Protocol = audit.HTTPS
	}
	transport := e.transport()
	defer transport.CloseIdleConnections()
	server := connlimit.Guard(&http.Server{
		Handler:           e.inspector(secure, transport),
		BaseContext:       func(net.Listener) context.Context { return e.ctx },
		ReadHeaderTimeout: headerTimeout, IdleTimeout: keepAlive, MaxHeaderBytes: maxHeaderBytes, ErrorLog: quiet,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams, MaxReceiveBufferPerConnection: window, MaxReadFrameSize: 16 << 10,
		},
		Protocols: new(http.Protocols),
	})
	// TLS is already terminated, so that connlimit can count the header fields. The server therefore speaks plain text.
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	_ = server.Serve(&oneConn{conn: e.caller.Inside(inner), ended: e.ctx.Done()}) // It returns once the connection is closed.
}

// unwrap terminates TLS, if the caller begins with it. It returns nil if the handshake fails.
func (e *exchange) unwrap(from *bufio.Reader) (conn net.Conn, secure bool) {
	defer time.AfterFunc(headerTimeout, func() { e.cancel(errIdle) }).Stop()
	carried := &carriedConn{Conn: e.caller, from: from, closed: func() { e.cancel(nil) }}
	if !beginsWithTLS(from) {
		return carried, false
	}
	server := tls.Server(carried, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if name, _ := egresswire.CanonicalName(hello.ServerName); name != e.name() {
				denial := allow.Denyf(allow.HostMismatch,
					"The tunnel is to %s, and its TLS handshake asks for %.260q. Use one name for both.",
					e.name(), hello.ServerName)
				e.Log.Deny(e.Request, denial)
				return nil, denial
			}
			return e.Authority().Certificate(e.name())
		},
	})
	if server.HandshakeContext(e.ctx) != nil {
		return nil, false
	}
	return server, true
}

// transport returns a connection pool for this tunnel alone. See forward for why sandboxes must not share one.
func (e *exchange) transport() *http.Transport {
	return &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return e.dialForTunnel() },
		// The name to verify is the tunnel's, whatever a request says.
		TLSClientConfig:     &tls.Config{RootCAs: e.Roots, ServerName: e.name(), MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: dialTimeout, IdleConnTimeout: keepAlive, ForceAttemptHTTP2: true,
		DisableCompression: true, MaxResponseHeaderBytes: 2 * maxHeaderBytes, MaxConnsPerHost: maxStreams,
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 4 * window, MaxReadFrameSize: 16 << 10},
	}
}

// dialForTunnel returns an upstream connection that can end, or be revoked, while the tunnel stays open.
func (e *exchange) dialForTunnel() (net.Conn, error) {
	if !e.Sandbox.Requests.Allow() {
		return nil, rateLimited()
	}
	ctx, cancel := context.WithCancelCause(e.ctx)
	to, err := e.open(ctx, cancel, true)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = to.Close() })
	return &carriedConn{Conn: to, from: to, closed: func() { cancel(nil) }}, nil
}

// carriedConn is a connection that reads from another reader, and calls closed when it is closed.
type carriedConn struct {
	net.Conn
	from   io.Reader
	closed func()
}

func (c *carriedConn) Read(p []byte) (int, error) { return c.from.Read(p) }

func (c *carriedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// oneConn is a listener that accepts a single connection. The next Accept blocks until that connection has ended.
type oneConn struct {
	conn     net.Conn
	ended    <-chan struct{}
	accepted bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if !l.accepted {
		l.accepted = true
		return l.conn, nil
	}
	<-l.ended
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
