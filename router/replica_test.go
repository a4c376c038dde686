package router

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// replica is a running router, with a sandbox server that says "hello".
type replica struct {
	t               testing.TB
	traffic, health string
	secure, port    string
	auditFile       string
	drain           func()
	stopped         chan struct{}

	apiCalls atomic.Int32 // watches apart
	patches  atomic.Int32
	apiDown  atomic.Bool  // watches apart, which just fall silent in an outage
	watches  sync.RWMutex // held to make them lag
}

func startReplica(t testing.TB, args ...string) *replica {
	needCluster(t)
	o, err := parseFlags(append([]string{"--drain-delay=0", "--drain-timeout=0"}, args...))
	check(t, err)
	traffic, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	health, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	running, drain := context.WithCancel(ctx)
	r := &replica{
		t: t, traffic: traffic.Addr().String(), health: health.Addr().String(),
		port: listen(t, "127.0.0.1:0", saying("hello")), drain: drain, stopped: make(chan struct{}),
	}
	r.auditFile = filepath.Join(t.TempDir(), "audit")
	auditOut, err := os.Create(r.auditFile)
	check(t, err)
	config := rest.CopyConfig(routerConfig)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tap{next, r} })
	certificates, err := serverTLS(running, o, routerConfig)
	check(t, err)
	secure, err := tls.Listen("tcp", "127.0.0.1:0", certificates)
	check(t, err)
	r.secure = secure.Addr().String()
	go func() {
		defer close(r.stopped)
		defer auditOut.Close()
		if err := run(running, o, config, []net.Listener{traffic, secure}, health, auditOut); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { drain(); <-r.stopped })
	r.awaitReadiness(http.StatusOK)
	return r
}

func (r *replica) awaitReadiness(want int) {
	testenv.Eventually(r.t, func() error {
		if status, _ := get("http://" + r.health + "/readyz"); status != want {
			return fmt.Errorf("/readyz answers %d", status)
		}
		return nil
	})
}

func get(url string) (status int, body string) {
	resp, err := http.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

// tap sits between a replica and the API server.
type tap struct {
	next    http.RoundTripper
	replica *replica
}

func (t tap) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.replica.apiDown.Load() {
		return nil, errors.New("the API server is away")
	}
	if req.Method == http.MethodPatch {
		t.replica.patches.Add(1)
	}
	resp, err := t.next.RoundTrip(req)
	if !req.URL.Query().Has("watch") {
		t.replica.apiCalls.Add(1)
	} else if err == nil {
		resp.Body = lagging{resp.Body, &t.replica.watches}
	}
	return resp, err
}

type lagging struct {
	io.ReadCloser
	gate *sync.RWMutex
}

func (l lagging) Read(p []byte) (int, error) {
	n, err := l.ReadCloser.Read(p)
	l.gate.RLock()
	defer l.gate.RUnlock()
	return n, err
}

// call is one request to a sandbox.
type call struct {
	in      tenant
	name    string
	token   string
	from    string // source address
	headers map[string]string
}

func (c call) request(address, port string, body io.Reader) *http.Request {
	req, _ := http.NewRequest(http.MethodPost, "http://"+address+"/execute", body)
	req.Header.Set(routerwire.HeaderNamespace, c.in.name)
	req.Header.Set(routerwire.HeaderID, c.name)
	req.Header.Set(routerwire.HeaderPort, port)
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	for name, value := range c.headers {
		req.Header.Set(name, value)
	}
	return req
}

// send returns the sandbox's body, or the router's "status code: detail".
func (r *replica) send(c call) string {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(c.from)}}
	resp, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(c.request(r.traffic, r.port, nil))
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	if refusal := routerwire.ReadError(resp); refusal != nil {
		return fmt.Sprintf("%d %s: %s", resp.StatusCode, refusal.Code, refusal.Detail)
	}
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

func (r *replica) try(c call, want string) error {
	if got := r.send(c); !strings.HasPrefix(got, want) {
		return fmt.Errorf("%s from %q: got %q, want %q", c.name, c.from, got, want)
	}
	return nil
}

func (r *replica) expect(c call, want string) {
	r.t.Helper()
	if err := r.try(c, want); err != nil {
		r.t.Error(err)
	}
}

func (r *replica) await(c call, want string) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error { return r.try(c, want) })
}
