package gate

import (
	"context"
	"net"
	"net/http"
	"time"
)

// Close waits for each running request until that request is finishingTime old. Most commands are short, and a caller
// whose command is cut off cannot tell whether it ran.
const finishingTime = 2 * time.Second

type connKey struct{}

// Serve runs server so that, while the gate is closed, reads and writes block on the connection of every admitted
// request. This also pauses streams and tunnels, whose other end may be a process that the guest cannot stop.
func (g *Gate) Serve(server *http.Server, listener net.Listener) error {
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	server.ConnState = func(c net.Conn, state http.ConnState) {
		if state == http.StateIdle {
			g.dismiss(c.(*conn))
		}
	}
	return server.Serve(gatedListener{listener, g})
}

// Admit blocks a new request while the gate is closed, and reports whether to run it.
func (g *Gate) Admit(r *http.Request) bool {
	for closed := g.tryAdmit(r); closed != nil; closed = g.tryAdmit(r) {
		select {
		case <-closed.opened:
		case <-closed.turnedAway:
		case <-r.Context().Done():
		}
		if isDone(closed.turnedAway) || r.Context().Err() != nil {
			return false
		}
	}
	return true
}

// tryAdmit admits a request and returns nil, or returns the closure that it must wait for.
func (g *Gate) tryAdmit(r *http.Request) *closure {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c, ok := r.Context().Value(connKey{}).(*conn); ok && g.entrance == nil {
		if g.admitted == nil {
			g.admitted = map[*conn]time.Time{}
		}
		g.admitted[c] = time.Now()
	}
	return g.entrance
}

func (g *Gate) dismiss(c *conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.admitted, c)
}

// holding returns the closure that blocks a connection's reads and writes, or nil.
func (g *Gate) holding(c *conn) *closure {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, admitted := g.admitted[c]; !admitted {
		return nil
	}
	return g.closure
}

func (g *Gate) hasRecentRequest() bool {
	for _, at := range g.admitted {
		if time.Since(at) < finishingTime {
			return true
		}
	}
	return false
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
	gate *Gate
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

func (c *conn) Close() error {
	err := c.Conn.Close()
	c.gate.dismiss(c)
	return err
}

// CloseWrite lets net/http deliver a refusal to a caller that is still sending.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func (c *conn) hold() {
	for closed := c.gate.holding(c); closed != nil; closed = c.gate.holding(c) {
		<-closed.opened
	}
}
