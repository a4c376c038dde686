package gate

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
)

type connKey struct{}

// Serve runs server so that, while the gate is closed, no byte passes for a request that Admit has let in.
// That covers streams and tunnels, whose other end may be a process that the guest cannot stop.
func (g *Gate) Serve(server *http.Server, listener net.Listener) error {
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	server.ConnState = func(c net.Conn, state http.ConnState) {
		if state == http.StateIdle {
			c.(*conn).admitted.Store(false)
		}
	}
	return server.Serve(gatedListener{listener, g})
}

// Admit holds a new request while the gate is closed, and reports whether to run it.
func (g *Gate) Admit(r *http.Request) bool {
	for closed := g.current(); closed != nil; closed = g.current() {
		select {
		case <-closed.opened:
		case <-closed.turnedAway:
		case <-r.Context().Done():
		}
		if isDone(closed.turnedAway) || r.Context().Err() != nil {
			return false
		}
	}
	if c, ok := r.Context().Value(connKey{}).(*conn); ok {
		c.admitted.Store(true)
	}
	return true
}

type gatedListener struct {
	net.Listener
	gate *Gate
}

func (l gatedListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: accepted, gate: l.gate}, nil
}

type conn struct {
	net.Conn
	gate     *Gate
	admitted atomic.Bool
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.hold()
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	c.hold()
	return c.Conn.Write(p)
}

// CloseWrite lets net/http deliver a refusal to a caller that is still sending.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func (c *conn) hold() {
	for closed := c.gate.current(); closed != nil && c.admitted.Load(); closed = c.gate.current() {
		<-closed.opened
	}
}
