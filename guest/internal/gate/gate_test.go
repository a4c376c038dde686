package gate

import (
	"io"
	"math/rand"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/quick"
	"time"
)

func TestNoWorkIsDoneWhileClosed(t *testing.T) {
	property := func(seed int64) bool {
		var g Gate
		var closed, violated atomic.Bool
		work := func() {
			runtime.Gosched()
			violated.CompareAndSwap(false, closed.Load())
		}
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() {
				g.DoIfOpen(work)
				_ = g.Do(func() error {
					input := g.Outside(iotest.OneByteReader(strings.NewReader("0123456789")))
					for err := error(nil); err == nil; work() {
						_, err = input.Read(make([]byte, 1))
					}
					return nil
				})
			})
		}
		random := rand.New(rand.NewSource(seed))
		for range 50 {
			if runtime.Gosched(); random.Intn(2) == 0 {
				closed.Store(g.Close(t.Context()) == nil)
			} else {
				closed.Store(false)
				g.Open()
			}
		}
		closed.Store(false)
		g.Open()
		workers.Wait()
		return !violated.Load()
	}
	if err := quick.Check(property, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestAStreamPassesNothingWhileClosed(t *testing.T) {
	var g Gate
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	closed := make(chan error)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.Admit(r)
		closed <- g.Close(r.Context())
		_, _ = io.WriteString(w, "written")
	})}
	go func() { _ = g.Serve(server, listener) }()
	answered := make(chan error, 1)
	go func() {
		response, err := http.Get("http://" + listener.Addr().String())
		if err == nil {
			err = response.Body.Close()
		}
		answered <- err
	}()
	if err := <-closed; err != nil {
		t.Fatal(err)
	}
	if time.Sleep(100 * time.Millisecond); len(answered) > 0 {
		t.Fatal("the answer passed")
	}
	if g.Open(); <-answered != nil {
		t.Error("the answer was lost")
	}
}

func TestTurningAwayEndsWithTheClosure(t *testing.T) {
	var g Gate
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	_ = g.Close(t.Context())
	if g.TurnAway(); g.Admit(request) {
		t.Error("admitted while closed")
	}
	if g.Open(); !g.Admit(request) {
		t.Error("refused while open")
	}
}
