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

// Guard makes a server count HTTP/2 streams, and refuse requests that have more than MaxFields header fields, even
// before the whole head has arrived. The server must be given a Listener.
func Guard(server *http.Server) *http.Server {
	next := server.Handler
	server.DisableGeneralOptionsHandler = true // Otherwise "OPTIONS *" would bypass the handler below.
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
			if crowded { // Reset the stream, because a response could block for ever on flow control.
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
	// Flush before releasing the slot, so that the stream stays counted while the peer is slow to read the response.
	// Skip this for a gRPC trailers-only response, which a flush would split into two frames.
	if w.Header()["Grpc-Status"] == nil {
		_ = http.NewResponseController(w).Flush()
	}
}

// follow turns line counting on while an HTTP/1 server waits for a request, and off otherwise. It stays off for HTTP/2:
// such a connection becomes active after its preface, and later idle without having served an HTTP/1 request.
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

// Reusable reports whether the connection can carry another request. It is false if net/http may already have buffered
// too many lines of the next request, which would escape the count. Such a connection is closed after its response, so
// a handler should send "Connection: close".
func (c *Conn) Reusable() bool { return c.lastLines.Load() <= maxLines }
