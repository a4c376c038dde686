// Package serve runs the router's HTTP server and stops it without failing a request.
package serve

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/paddock-sandbox/paddock/internal/runtime/connlimit"
)

const (
	// quietPeriod is how long after its last request a draining server keeps its
	// connections. A caller whose stream has just ended is likely to reuse one.
	quietPeriod  = time.Second
	cutWait      = 2 * time.Second
	pollInterval = 50 * time.Millisecond

	// maxHeaderBytes fits the longest token, and 4 KiB of other fields.
	maxHeaderBytes = 24 << 10
	// minRequests keeps a low MaxRequests from turning idle callers away.
	minRequests = 1024
)

// Server serves HTTP/1 and HTTP/2 until it is told to drain.
type Server struct {
	Handler http.Handler
	// MaxRequests sizes the limits on connections, so that one caller, such as a gateway, can have that many open.
	MaxRequests int
	// DrainDelay is how long it goes on accepting connections after it stops being ready.
	DrainDelay time.Duration
	// DrainTimeout is how long it then waits for open requests.
	DrainTimeout time.Duration

	ready, draining atomic.Bool
	open            atomic.Int64 // includes WebSockets, which http.Server forgets
	lastEnd         atomic.Int64 // Unix nanoseconds
}

// Ready reports whether the server wants new traffic.
func (s *Server) Ready() bool { return s.ready.Load() }

// Open is the number of requests in progress.
func (s *Server) Open() int64 { return s.open.Load() }

// Serve serves until ctx ends, then drains.
func (s *Server) Serve(ctx context.Context, listeners ...net.Listener) error {
	requests, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	most := max(s.MaxRequests, minRequests)
	server := connlimit.Guard(&http.Server{
		Handler:           http.HandlerFunc(s.track),
		Protocols:         &protocols,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       15 * time.Minute, // Longer than clients' and load balancers', so they close first.
		MaxHeaderBytes:    maxHeaderBytes,
		// By default a frame, and a stream's unread body, can each take 1 MiB.
		HTTP2:    &http.HTTP2Config{MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerStream: 64 << 10, WriteByteTimeout: time.Minute},
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	})
	defer server.Close()

	stopped := make(chan error, len(listeners))
	s.ready.Store(true)
	for _, listener := range listeners {
		go func() {
			stopped <- server.Serve(connlimit.New(listener, connlimit.Limits{Each: most + most/4, Total: 2 * most}))
		}()
	}
	select {
	case err := <-stopped:
		s.ready.Store(false)
		return err
	case <-ctx.Done():
	}

	s.draining.Store(true)
	s.ready.Store(false)
	slog.Info("draining", "open", s.Open())
	time.Sleep(s.DrainDelay)

	// Shutdown comes last because it closes connections that a caller may be about to use.
	for _, listener := range listeners {
		_ = listener.Close()
		<-stopped
	}
	deadline, cancel := context.WithTimeout(requests, s.DrainTimeout)
	defer cancel()
	s.awaitQuiet(deadline)
	_ = server.Shutdown(deadline) // Close deals with whatever is left.
	if open := s.Open(); open > 0 {
		slog.Warn("cutting requests that outlasted --drain-timeout", "open", open)
		abort()
		_ = server.Close()
		s.awaitCut()
	}
	return nil
}

func (s *Server) awaitQuiet(ctx context.Context) {
	for ctx.Err() == nil && (s.Open() > 0 || time.Since(time.Unix(0, s.lastEnd.Load())) < quietPeriod) {
		time.Sleep(pollInterval)
	}
}

// awaitCut gives handlers the time to record that they were cut.
func (s *Server) awaitCut() {
	for began := time.Now(); s.Open() > 0 && time.Since(began) < cutWait; {
		time.Sleep(pollInterval)
	}
}

func (s *Server) track(w http.ResponseWriter, r *http.Request) {
	s.open.Add(1)
	defer func() {
		s.lastEnd.Store(time.Now().UnixNano())
		s.open.Add(-1)
	}()
	// connlimit wraps the TLS connection to count decrypted header lines. That hides TLS from net/http, so set r.TLS
	// here.
	if secure, ok := connlimit.Of(r).Conn.(*tls.Conn); ok {
		r.TLS = new(secure.ConnectionState())
	}
	s.Handler.ServeHTTP(&partingWriter{w, s, r}, r)
}

// partingWriter tells a caller not to reuse a connection that is about to
// close, as on a draining server. HTTP/2 turns the header into a GOAWAY.
type partingWriter struct {
	http.ResponseWriter
	server  *Server
	request *http.Request
}

func (w *partingWriter) WriteHeader(status int) {
	if status >= http.StatusOK && (w.server.draining.Load() || w.request.ProtoMajor == 1 && !connlimit.Of(w.request).Reusable()) {
		w.Header().Set("Connection", "close")
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *partingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
