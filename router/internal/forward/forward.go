// Package forward carries one request to a pod and its response back.
package forward

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/runtime/connlimit"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/preview"
	"github.com/paddock-sandbox/paddock/router/internal/route"
)

// Pod is where a request goes.
type Pod struct {
	UID string
	IP  netip.Addr
	// GuestPort is 0 unless the pod has a guest with a port of its own.
	GuestPort uint16
}

// Delivery is one request's destination and sender.
type Delivery struct {
	Route route.Route
	Pod   Pod
	// Title, if set, is the sandbox's name in error messages.
	Title string
	// Caller and Via tell the sandbox who called, and how they were authenticated.
	Caller, Via string
	// Loss is the sandbox's latest loss of memory or files, which a response header reports.
	Loss routerwire.Loss
	// NotAPage stops a browser from running the response as a page of the router's origin, as it could with a signed
	// link.
	NotAPage bool
	// Preview is nil unless the request came to a preview's host name.
	Preview *preview.Exchange
	// Status receives the response's status code as soon as it arrives. It is not returned, because Forward panics if
	// the response is cut short.
	Status *int
}

// Forwarder holds the connections to sandboxes.
type Forwarder struct {
	http1, grpc *http.Transport
	// guest sends a body only after the guest answers 100 Continue. That costs a round trip, but leaves the body
	// unread, and so fit to send again, if the guest is frozen.
	guest   *http.Transport
	buffers bufferPool
}

// New makes a Forwarder that connects with dial.
func New(dial DialFunc) *Forwarder {
	var http1, h2c http.Protocols
	http1.SetHTTP1(true)
	h2c.SetUnencryptedHTTP2(true)
	f := &Forwarder{http1: newTransport(dial, http1), grpc: newTransport(dial, h2c), guest: newTransport(dial, http1)}
	f.guest.ExpectContinueTimeout = math.MaxInt64 // The request's own timeout ends the wait.
	return f
}

// quiet discards ReverseProxy's log, which a sandbox could otherwise flood.
var quiet = log.New(io.Discard, "", 0)

// Forward returns when the exchange is over, which for a WebSocket is when it
// closes. After an error the sandbox has not answered, and the caller must.
// The error is an UntakenError if the request can safely be sent again.
func (f *Forwarder) Forward(w http.ResponseWriter, r *http.Request, d Delivery) (err error) {
	if d.Route.NeverGuest && isGuestsPort(d.Pod, d.Route.Port) {
		return routerwire.Errorf(routerwire.CodeForbidden,
			"port %d belongs to the sandbox's own server for commands and files; run your server on another", d.Route.Port)
	}
	for _, way := range waysTo(r.Method, d) {
		err = f.try(w, r, d, way)
		if untaken, ok := errors.AsType[UntakenError](err); !ok || !untaken.refused {
			break
		}
	}
	return err
}

func (f *Forwarder) try(w http.ResponseWriter, r *http.Request, d Delivery, way way) error {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	x := &exchange{w: w, in: r, Delivery: d, way: way, actsOnlyOnBody: actsOnlyOnBody(r, d.Route)}
	x.timer = time.AfterFunc(d.Route.Timeout, func() {
		if x.settled.CompareAndSwap(false, true) {
			cancel(errTimeout)
		}
	})
	defer x.settle()
	x.proxy = httputil.ReverseProxy{
		Transport:      f.http1,
		Rewrite:        x.rewrite,
		ModifyResponse: x.respond,
		ErrorHandler:   func(_ http.ResponseWriter, _ *http.Request, err error) { x.err = err },
		BufferPool:     &f.buffers,
		ErrorLog:       quiet,
	}
	trace := &httptrace.ClientTrace{WroteHeaders: func() { x.sent.Store(true) }, GotConn: x.gotConn}
	if isGRPC(r) {
		x.proxy.Transport = f.grpc
		// Skip the count of header lines. HTTP/2 has none, and already charges each field against the size limit.
		trace.GotConn = func(httptrace.GotConnInfo) { x.connected.Store(true) }
	} else if x.actsOnlyOnBody {
		x.proxy.Transport = f.guest
	}
	traced := httptrace.WithClientTrace(context.WithValue(ctx, exchangeKey{}, x), trace)
	attempt, body := r.WithContext(traced), lend(r)
	attempt.Body = body
	x.proxy.ServeHTTP(w, attempt)
	if x.err == nil {
		return nil
	}
	err, cause := x.explain(context.Cause(ctx)), context.Cause(ctx)
	whole, unread := body.takeBack()
	neverTaken := unread && *d.Status == 0 && !errors.Is(cause, errTimeout) && (!x.connected.Load() || x.actsOnlyOnBody)
	if neverTaken || (whole != nil && errors.Is(x.err, errNotRun)) {
		return UntakenError{error: err, Body: whole, refused: unread && errors.Is(x.err, syscall.ECONNREFUSED)}
	}
	x.closeIfUploading()
	return err
}

// isGRPC leaves out gRPC-Web, which is made to travel over HTTP/1.
func isGRPC(r *http.Request) bool {
	rest, ok := strings.CutPrefix(r.Header.Get("Content-Type"), "application/grpc")
	return ok && r.ProtoMajor == 2 && (rest == "" || rest[0] == '+' || rest[0] == ';')
}

var errTimeout = errors.New("the sandbox took too long")

type exchangeKey struct{}

// exchange is one request on its way through.
type exchange struct {
	Delivery
	way   way
	w     http.ResponseWriter
	in    *http.Request
	proxy httputil.ReverseProxy
	timer *time.Timer
	err   error
	conn  *connlimit.HeadConn // nil for gRPC
	head  connlimit.Head

	actsOnlyOnBody bool

	connected atomic.Bool // there was a connection to write to
	sent      atomic.Bool // the request may have reached the sandbox
	uploading atomic.Bool // the request's body is not yet read to its end
	settled   atomic.Bool // the race between response and timer has a winner
}

// settle stops the response timer, and reports whether it did so before the timer fired.
func (x *exchange) settle() bool {
	x.timer.Stop()
	return x.settled.CompareAndSwap(false, true)
}

func (x *exchange) gotConn(got httptrace.GotConnInfo) {
	x.connected.Store(true)
	x.conn = got.Conn.(*connlimit.HeadConn)
	x.conn.BeginHead(&x.head)
}

func (x *exchange) respond(resp *http.Response) error {
	if x.conn != nil {
		x.conn.EndHead(&x.head)
		if conn, ok := x.conn.Conn.(*resetConn); ok {
			conn.upgraded.Store(resp.StatusCode == http.StatusSwitchingProtocols)
		}
	}
	if connlimit.TooManyFields(resp.Header, resp.Trailer) {
		return connlimit.ErrTooManyFields
	}
	if !x.settle() {
		return errTimeout
	}
	if saysNotRun(resp) {
		return errNotRun
	}
	*x.Status = resp.StatusCode
	resp.Header.Del(routerwire.HeaderError)
	resp.Header.Del(routerwire.HeaderLost)
	if x.Preview != nil {
		x.Preview.EditResponse(resp)
	} else if x.NotAPage {
		resp.Header.Set("Content-Security-Policy", "sandbox")
		resp.Header.Del("Set-Cookie")
	}
	// A loss's message can name nodes, so leave it out for anonymous visitors of a public preview.
	if !x.Loss.Time.IsZero() && (x.Preview == nil || x.Preview.Private) {
		resp.Header.Set(routerwire.HeaderLost, x.Loss.Encode())
	}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	x.closeIfUploading()
	x.w.Header()["Content-Type"] = nil // net/http would guess one where the sandbox gave none.
	// Flushing an empty response would split gRPC's trailers-only frame in two.
	if resp.ContentLength != 0 {
		x.proxy.FlushInterval = -1
	}
	return nil
}

// closeIfUploading lets an HTTP/1 response go out while the request is still
// coming in. The rest of the body may never be read, so the connection is not reused.
func (x *exchange) closeIfUploading() {
	if x.in.ProtoMajor == 1 && x.uploading.Load() {
		_ = http.NewResponseController(x.w).EnableFullDuplex() // Every HTTP/1 server connection can.
		x.w.Header().Set("Connection", "close")
	}
}

// explain turns a failed exchange into the caller's error. It never quotes a transport error, which can contain text
// that the sandbox chose.
func (x *exchange) explain(cause error) error {
	switch name := cmp.Or(x.Title, x.Route.Name); {
	case errors.Is(cause, errTimeout) || errors.Is(x.err, errTimeout):
		return routerwire.Errorf(routerwire.CodeTimeout,
			"sandbox %s did not begin to answer within %s; %s sets the wait", name, x.Route.Timeout, routerwire.HeaderTimeout)
	case errors.Is(x.err, errNotRun):
		return routerwire.Errorf(routerwire.CodeNotReady,
			"sandbox %s was being saved, and did not run the request; send it again", name)
	case cause != nil:
		return cause
	case errors.As(x.err, new(dialError)):
		where := ""
		if x.Pod.GuestPort == 0 {
			where = ", on all addresses"
		}
		return routerwire.Errorf(routerwire.CodeUnreachable,
			"could not connect to port %d of sandbox %s; check that a server listens there%s", x.Route.Port, name, where)
	case errors.Is(x.err, connlimit.ErrTooManyFields):
		return routerwire.Errorf(routerwire.CodeConnectionLost,
			"sandbox %s answered with more than %d header fields; the request may have run", name, connlimit.MaxFields)
	default:
		return routerwire.Errorf(routerwire.CodeConnectionLost,
			"sandbox %s gave no valid response on port %d; the request may have run and was not sent again", name, x.Route.Port)
	}
}

type bufferPool struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*buffer); ok {
		return b[:]
	}
	return new(buffer)[:]
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*buffer)(b)) }
