package fencecheck

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// The Service and its replica are two addresses on loopback.
var service, pod = netip.MustParseAddr("127.0.2.1"), netip.MustParseAddr("127.0.2.2")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func listen(t *testing.T, address netip.Addr, port uint16) (*net.TCPListener, uint16) {
	listener := must(net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, port))))
	t.Cleanup(func() { listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

// egress answers the check at both addresses, with a canary that rejects. Before each answer it calls spoil.
func egress(t *testing.T, spoil func(w http.ResponseWriter, asked int32)) Check {
	var asked atomic.Int32
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != egresswire.CheckPath || r.FormValue(egresswire.CheckPodParam) != "uid" {
			http.Error(w, "Another pod.", http.StatusForbidden)
			return
		}
		w.Header().Set(egresswire.HeaderReplica, pod.String())
		w.Header().Set(egresswire.HeaderProcess, "one")
		if spoil != nil {
			spoil(w, asked.Add(1))
		}
		w.WriteHeader(http.StatusNoContent)
	})
	first, port := listen(t, service, 0)
	second, _ := listen(t, pod, port)
	go func() { _ = http.Serve(first, handler) }()
	go func() { _ = http.Serve(second, handler) }()
	unused, canary := listen(t, pod, 0)
	unused.Close()
	return Check{Egress: service, CheckPort: port, CanaryPort: canary, PodUID: "uid"}
}

// drop makes a port swallow connections as a CNI does, by filling its backlog.
func drop(t *testing.T, address netip.Addr, port uint16) {
	listener, _ := listen(t, address, port)
	_ = must(listener.SyscallConn()).Control(func(fd uintptr) { _ = syscall.Listen(int(fd), 0) })
	for range 10 {
		k := startKnock(netip.AddrPortFrom(address, port))
		t.Cleanup(k.close)
		if settle([]*knock{k}, 100*time.Millisecond) == nil && k.outcome == nil {
			return
		}
	}
	t.Skip("not run: a full backlog drops nothing here")
}

func TestARejectedOrDroppedCanaryPasses(t *testing.T) {
	c := egress(t, nil)
	if err := c.Await(t.Context(), 0); err != nil {
		t.Errorf("rejected: %v", err)
	}
	drop(t, pod, c.CanaryPort)
	if err := c.Await(t.Context(), 0); err != nil {
		t.Errorf("dropped: %v", err)
	}
}

func TestACanaryThatIsOpenByEitherPathFails(t *testing.T) {
	for _, address := range []netip.Addr{service, pod} {
		c := egress(t, nil)
		listen(t, address, c.CanaryPort)
		if err := c.Await(t.Context(), 0); !errors.Is(err, ErrOpen) {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestOneRefusalIsNotAFence(t *testing.T) {
	var canary atomic.Uint32
	c := egress(t, func(_ http.ResponseWriter, asked int32) {
		if asked == tries {
			listen(t, pod, uint16(canary.Load()))
		}
	})
	canary.Store(uint32(c.CanaryPort))
	if err := c.Await(t.Context(), 0); !errors.Is(err, ErrOpen) {
		t.Errorf("got %v", err)
	}
}

func TestASilentCanaryProvesNothingWithoutItsReplica(t *testing.T) {
	const last = tries + 2
	for want, spoil := range map[string]func(http.ResponseWriter){
		"does not answer":  func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"keeps restarting": func(w http.ResponseWriter) { w.Header().Set(egresswire.HeaderProcess, "two") },
		"is not egress":    func(w http.ResponseWriter) { w.Header().Del(egresswire.HeaderReplica) },
		"does not know":    func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) },
	} {
		c := egress(t, func(w http.ResponseWriter, asked int32) {
			if asked == last {
				spoil(w)
			}
		})
		if err := c.Await(t.Context(), 0); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestItWaitsForTheCNI(t *testing.T) {
	var canary atomic.Pointer[net.TCPListener]
	var closed atomic.Bool
	c := egress(t, func(_ http.ResponseWriter, asked int32) {
		if asked == 6 {
			closed.Store(true)
			canary.Load().Close()
		}
	})
	listener, _ := listen(t, pod, c.CanaryPort)
	canary.Store(listener)
	if err := c.Await(t.Context(), time.Minute); err != nil || !closed.Load() {
		t.Errorf("got %v; fenced: %v", err, closed.Load())
	}
}

func TestAnOpenCanaryIsWaitedOutWithoutAskingEgress(t *testing.T) {
	var asked atomic.Int32
	c := egress(t, func(_ http.ResponseWriter, n int32) { asked.Store(n) })
	canary, _ := listen(t, service, c.CanaryPort)
	go func() {
		for range tries + 4 {
			if conn, err := canary.Accept(); err == nil {
				conn.Close()
			}
		}
		canary.Close()
	}()
	const failedRound, passedRound = tries + 1, tries + 2
	if err := c.Await(t.Context(), time.Minute); err != nil || asked.Load() != failedRound+passedRound {
		t.Errorf("got %v after %d requests to egress", err, asked.Load())
	}
}

func TestItStopsWhenTold(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := egress(t, func(http.ResponseWriter, int32) { cancel() })
	if err := c.Await(ctx, time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestItWaitsLongerToBeKnownThanToBeFenced(t *testing.T) {
	const timeout = 400 * time.Millisecond
	known := time.Now().Add(2 * timeout)
	c := egress(t, func(w http.ResponseWriter, asked int32) {
		switch {
		case time.Now().After(known):
		case asked%2 == 0:
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	if err := c.Await(t.Context(), timeout); err != nil {
		t.Error(err)
	}
}
