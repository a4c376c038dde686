package forward

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/paddock-sandbox/paddock/internal/connlimit"
)

const (
	dialTimeout = 10 * time.Second
	// idleTimeout is under the 5 s after which uvicorn and Node close an idle
	// connection: a request that crosses such a close cannot be sent again.
	idleTimeout = 4 * time.Second
)

// redialPauses cover a new pod whose server or network policy is a moment behind its readiness.
var redialPauses = []time.Duration{20 * time.Millisecond, 80 * time.Millisecond, 400 * time.Millisecond}

// DialFunc opens a connection, as net.Dialer's DialContext does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

type dialError struct{ error }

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

// refuseReplay names no proxy. It is the one hook that the transport calls
// before every attempt, and so can stop it from resending a GET, or a request
// with an Idempotency-Key, when a reused connection drops.
func refuseReplay(r *http.Request) (*url.URL, error) {
	if r.Context().Value(exchangeKey{}).(*exchange).sent.Load() {
		return nil, errors.New("the request was already sent")
	}
	return nil, nil
}

// pod dials the exchange's address. The one it is given is only the pool's key.
func (dial DialFunc) pod(ctx context.Context, network, _ string) (net.Conn, error) {
	address := ctx.Value(exchangeKey{}).(*exchange).address()
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	for attempt := 0; ; attempt++ {
		conn, err := dial(ctx, network, address)
		if err == nil {
			return &connlimit.HeadConn{Conn: conn}, nil
		}
		if attempt == len(redialPauses) || ctx.Err() != nil {
			return nil, dialError{err}
		}
		time.Sleep(redialPauses[attempt])
	}
}
