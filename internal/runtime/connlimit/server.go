package connlimit

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

// refusalWait bounds how long a refused caller can hold its connection.
const refusalWait = 5 * time.Second

type connKey struct{}

// Guard makes a server refuse requests with more than MaxFields, finished or not,
// and count HTTP/2 streams. The server must be given a Listener.
func Guard(server *http.Server) *http.Server {
	next := server.Handler
	server.DisableGeneralOptionsHandler = true // It would answer without the handler below.
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	server.ConnState = func(c net.Conn, state http.ConnState) {
		if conn, ok := c.(*Conn); ok {
			conn.follow(state)
		}
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := Of(r)
		if r.ProtoMajor == 1 || r.Method == "PRI" { // The HTTP/1 server lets "PRI * HTTP/2.0" through.
			conn.served.Store(true)
		}
		crowded := TooManyFields(r.Header, r.Trailer)
		switch {
		case r.ProtoMajor == 2:
			if crowded { // An answer could wait for ever on the peer's window.
				panic(http.ErrAbortHandler)
			}
			serveStream(conn, next, w, r)
		case crowded:
			clear(r.Header)
			clear(r.Trailer)
			_ = conn.SetDeadline(time.Now().Add(refusalWait))
			w.Header().Set("Connection", "close")
			http.Error(w, fmt.Sprintf("Send at most %d header fields.", MaxFields), http.StatusRequestHeaderFieldsTooLarge)
		default:
			next.ServeHTTP(w, r)
		}
	})
	return server
}

// Of returns the connection of a request to a guarded server.
func Of(r *http.Request) *Conn { return r.Context().Value(connKey{}).(*Conn) }

func serveStream(conn *Conn, next http.Handler, w http.ResponseWriter, r *http.Request) {
	release := conn.takeStream()
	if release == nil {
		panic(http.ErrAbortHandler)
	}
	defer release()
	next.ServeHTTP(w, r)
	// The stream keeps its place while the peer holds up the answer. gRPC's trailers-only frame must stay whole.
	if w.Header()["Grpc-Status"] == nil {
		_ = http.NewResponseController(w).Flush()
	}
}

// follow counts lines while an HTTP/1 server waits for a request. HTTP/2 turns
// active after its preface, and idle without having served HTTP/1.
func (c *Conn) follow(state http.ConnState) {
	switch {
	case state == http.StateNew:
		c.BeginHead(&c.request)
	case state != http.StateIdle || !c.served.Load():
		c.EndHead(&c.request)
	case !c.Reusable():
		_ = c.Close()
	default:
		c.request.lines.Store(0)
		c.BeginHead(&c.request)
	}
}

// Reusable is false if net/http may have read too many lines of the next request ahead, uncounted.
// Such a connection is closed after its response, so a handler should say "Connection: close".
func (c *Conn) Reusable() bool { return c.lastLines.Load() <= maxLines }
