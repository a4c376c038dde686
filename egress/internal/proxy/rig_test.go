package proxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/egress/internal/egresstest"
	"github.com/paddock-sandbox/paddock/internal/runtime/connlimit"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const (
	maxConnections = 4
	refusing       = "198.51.100.99"
)

var hosts = map[string]string{
	"a.test.": "198.51.100.1", "b.test.": "198.51.100.1", "other.test.": "198.51.100.1",
	"private.test.": "10.0.0.1", "mixed.test.": "10.0.0.1 " + refusing + " 198.51.100.2", "down.test.": refusing,
	"metadata.test.": egresswire.Metadata[0].Addr().String(), "llm.ai.svc.cluster.local.": "10.96.0.7",
}

func domains(names ...string) (rules v1alpha1.Egress) {
	for _, name := range names {
		rules.Domains = append(rules.Domains, v1alpha1.DomainRule{Name: name, Ports: []v1alpha1.Port{80, 443}})
	}
	return rules
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func loopback(t testing.TB) *net.TCPListener {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	t.Cleanup(func() { listener.Close() })
	return listener
}

// rig is a proxy whose every dial ends at one server on loopback.
type rig struct {
	*egresstest.World
	t        testing.TB
	listener *connlimit.Listener
	dialled  egresstest.Lines
}

func start(t testing.TB, rules v1alpha1.Egress, server net.Addr, edits ...func(*Proxy)) *rig {
	return startWithLimit(t, maxConnections, rules, server, edits...)
}

func startWithLimit(t testing.TB, connections int, rules v1alpha1.Egress, server net.Addr, edits ...func(*Proxy)) *rig {
	r := &rig{World: egresstest.New(rules, hosts), t: t, listener: connlimit.New(loopback(t), connlimit.Limits{Each: connections, Total: 1000})}
	p := &Proxy{Directory: r.Directory, Resolver: r.Resolver, Log: r.Log, IdleTimeout: time.Hour}
	p.Dial = func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
		if r.dialled.Add(to.String()); to.Addr().String() == refusing {
			return nil, syscall.ECONNREFUSED
		}
		return net.Dial("tcp", server.String())
	}
	for _, edit := range edits {
		edit(p)
	}
	go func() { _ = p.Server(t.Context()).Serve(r.listener) }()
	return r
}

func web(t *testing.T, handler http.HandlerFunc) net.Addr {
	listener := loopback(t)
	go func() { _ = http.Serve(listener, handler) }()
	return listener.Addr()
}

// echo greets, repeats what it reads, and says goodbye after a half-close.
func echo(t *testing.T) net.Addr {
	listener := loopback(t)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, io.MultiReader(strings.NewReader("hi "), conn, strings.NewReader(" bye")))
			}()
		}
	}()
	return listener.Addr()
}

type client struct {
	*net.TCPConn
	t       testing.TB
	replies *bufio.Reader
}

func (r *rig) dial() client {
	conn := must(net.DialTCP("tcp", nil, r.listener.Addr().(*net.TCPAddr)))
	r.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	return client{conn, r.t, bufio.NewReader(conn)}
}

// send writes a request line and headers, and reads the head of the response.
func (c client) send(line string, headers ...string) *http.Response {
	c.say(line + " HTTP/1.1\r\n" + strings.Join(append(headers, "Host: other.test"), "\r\n") + "\r\n\r\n")
	return must(http.ReadResponse(c.replies, nil))
}

func (c client) say(text string) { must(io.WriteString(c, text)) }

func (c client) expect(want string) {
	c.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c.replies, got); err != nil || string(got) != want {
		c.t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func (c client) expectClosed() {
	c.t.Helper()
	if _, err := io.Copy(io.Discard, c.replies); errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the connection stays open")
	}
}

// tunnel opens a tunnel to echo.
func (r *rig) tunnel(target string) client {
	r.t.Helper()
	c := r.dial()
	if response := c.send("CONNECT " + target); response.StatusCode != http.StatusOK {
		r.t.Fatalf("%s: %s", target, response.Status)
	}
	c.expect("hi ")
	return c
}

func (r *rig) awaitOpen(want int) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); r.listener.Open() != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%d connections are open, want %d", r.listener.Open(), want)
		}
	}
}
