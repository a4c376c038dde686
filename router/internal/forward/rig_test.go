package forward

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/route"
	"github.com/paddock-sandbox/paddock/router/internal/serve"
)

// rig is a caller, the router's server and a sandbox on an in-memory network,
// where synctest can make hours pass.
type rig struct {
	t      *testing.T
	router *bufconn.Listener
	client *http.Client

	pod       atomic.Pointer[Pod]
	dials     atomic.Int32
	failDials atomic.Int32 // how many of the first dials fail
	dialled   atomic.Value
}

func newRig(t *testing.T, sandbox http.HandlerFunc) *rig {
	return newRigServing(t, func(l net.Listener) func() {
		server := &http.Server{Handler: sandbox}
		go func() { _ = server.Serve(l) }()
		return func() { _ = server.Close() }
	})
}

func newRigServing(t *testing.T, start func(net.Listener) (stop func())) *rig {
	const buffer = 256 << 10
	sandbox := bufconn.Listen(buffer)
	stopSandbox := start(sandbox)
	r := &rig{t: t, router: bufconn.Listen(buffer)}
	r.pod.Store(&Pod{UID: "first", IP: netip.MustParseAddr("192.0.2.1")})
	forwarder := New(func(ctx context.Context, _, address string) (net.Conn, error) {
		r.dialled.Store(address)
		if r.dials.Add(1) <= r.failDials.Load() {
			return nil, syscall.ECONNREFUSED
		}
		return sandbox.DialContext(ctx)
	})
	server := &serve.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		to, err := route.Parser{MaxTimeout: 24 * time.Hour}.Parse(req)
		if err == nil {
			err = forwarder.Forward(w, req, Delivery{Route: to, Pod: *r.pod.Load(), Caller: "ada", Via: "token", Status: new(int)})
		}
		if refusal, ok := errors.AsType[*routerwire.Error](err); ok {
			w.Header().Set(routerwire.HeaderError, string(refusal.Code))
			w.WriteHeader(refusal.Code.Status())
		}
	})}
	stopped := make(chan error)
	go func() { stopped <- server.Serve(t.Context(), r.router) }()
	r.client = &http.Client{Transport: &http.Transport{
		DisableCompression: true,
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return r.router.DialContext(ctx) },
	}}
	t.Cleanup(func() {
		<-stopped
		stopSandbox()
	})
	return r
}

// send takes headers as name, value, name, value.
func (r *rig) send(method string, body io.Reader, headers ...string) *http.Response {
	r.t.Helper()
	req, _ := http.NewRequestWithContext(r.t.Context(), method, "http://router/", body)
	req.Header.Set(routerwire.HeaderID, "box")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := r.client.Do(req)
	if err != nil {
		r.t.Fatal(err)
	}
	return resp
}

// outcome is the router's code, or else the sandbox's body.
func outcome(resp *http.Response) string {
	defer resp.Body.Close()
	if refusal := routerwire.ReadError(resp); refusal != nil {
		return string(refusal.Code)
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return "cut: " + string(body)
	}
	return string(body)
}

func (r *rig) expect(resp *http.Response, want string) {
	r.t.Helper()
	if got := outcome(resp); got != want {
		r.t.Errorf("got %q (%s), want %q", got, resp.Status, want)
	}
}

func say(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	w.(http.Flusher).Flush()
}
