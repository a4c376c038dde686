package forward

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/runtime/connlimit"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	// dialTimeout is long because a gVisor sandbox needs processor time even to accept a connection.
	dialTimeout = 30 * time.Second
	// idleTimeout is under the 5 s after which uvicorn and Node close an idle
	// connection: a request that crosses such a close cannot be sent again.
	idleTimeout = 4 * time.Second
)

// redialPauses are the waits between dials. A new pod's server or network policy can lag a moment behind its readiness.
var redialPauses = []time.Duration{20 * time.Millisecond, 80 * time.Millisecond, 400 * time.Millisecond}

// DialFunc opens a connection, as net.Dialer's DialContext does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

func newTransport(dial DialFunc, protocols http.Protocols) *http.Transport {
	return &http.Transport{
		Protocols:              &protocols,
		Proxy:                  refuseReplay,
		DialContext:            dial.pod,
		DisableCompression:     true,
		IdleConnTimeout:        idleTimeout,
		MaxIdleConns:           1024,
		MaxIdleConnsPerHost:    128,
		MaxResponseHeaderBytes: 32 << 10,
		HTTP2:                  &http.HTTP2Config{MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerStream: 128 << 10},
	}
}

// refuseReplay stops the transport from resending a GET, or a request with an Idempotency-Key, when a reused connection
// drops. It is installed as the Proxy function, the only hook that runs before every attempt, but it never returns a
// proxy.
func refuseReplay(r *http.Request) (*url.URL, error) {
	if r.Context().Value(exchangeKey{}).(*exchange).sent.Load() {
		return nil, errors.New("the request was already sent")
	}
	return nil, nil
}

// pod dials the pod of the exchange in ctx. It ignores the address argument, which is only the connection pool's key.
func (dial DialFunc) pod(ctx context.Context, network, _ string) (net.Conn, error) {
	x := ctx.Value(exchangeKey{}).(*exchange)
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	port := x.way.port
	if x.way.loopback {
		port = x.Pod.GuestPort
	}
	conn, err := dial.persistently(ctx, network, x.address(port), x.way.patient)
	if err == nil && x.way.loopback {
		if err = connectToLoopback(x.in.Context(), conn, x.way.port); err != nil {
			_ = conn.Close()
		}
	}
	if err != nil {
		return nil, dialError{err}
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		conn = &resetConn{TCPConn: tcp}
	}
	return &connlimit.HeadConn{Conn: conn}, nil
}

func (dial DialFunc) persistently(ctx context.Context, network, address string, evenIfRefused bool) (net.Conn, error) {
	for attempt := 0; ; attempt++ {
		conn, err := dial(ctx, network, address)
		if err == nil || attempt == len(redialPauses) || ctx.Err() != nil ||
			(!evenIfRefused && errors.Is(err, syscall.ECONNREFUSED)) {
			return conn, err
		}
		time.Sleep(redialPauses[attempt])
	}
}

// connectToLoopback asks the guest to join conn to a port on localhost. The sandbox is not trusted, so its answer is
// compared and not parsed. A busy guest may be slow to answer, so the wait lasts as long as the caller's request.
func connectToLoopback(ctx context.Context, conn net.Conn, port uint16) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if _, err := fmt.Fprintf(conn, "CONNECT localhost:%d HTTP/1.1\r\nHost: localhost\r\n\r\n", port); err != nil {
		return err
	}
	answer := make([]byte, len(guestwire.Connected))
	if _, err := io.ReadFull(conn, answer); err != nil {
		return err
	}
	if string(answer) != guestwire.Connected {
		return syscall.ECONNREFUSED
	}
	return nil
}
