package router

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

// service spreads new connections over its endpoints, as a Kubernetes Service does.
type service struct {
	endpoints [2]atomic.Pointer[replica]
	turn      atomic.Uint32
}

func (s *service) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, s.endpoints[s.turn.Add(1)%2].Load().traffic)
}

func TestARollingRestartFailsNoRequestAndRepeatsNone(t *testing.T) {
	n := newTenant(t)
	n.running("box")
	c := call{in: n, name: "box", token: n.account("all", proxyRule()).token}
	var commands sync.Map
	port := listen(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		command, _ := io.ReadAll(r.Body)
		if _, again := commands.LoadOrStore(string(command), true); again {
			t.Errorf("command %s ran twice", command)
		}
		w.(http.Flusher).Flush()
		time.Sleep(20 * time.Millisecond)
		_, _ = w.Write(command)
	})
	start := func() *replica { return startReplica(t, "--drain-delay=3s", "--drain-timeout=1m") }
	var svc service
	svc.endpoints[0].Store(start())
	svc.endpoints[1].Store(start())

	client := &http.Client{Transport: &http.Transport{DialContext: svc.dial, MaxIdleConnsPerHost: 8}}
	var sent atomic.Int64
	var done atomic.Bool
	var callers sync.WaitGroup
	defer func() {
		done.Store(true)
		callers.Wait()
		for i := range svc.endpoints {
			svc.endpoints[i].Load().drain()
		}
	}()
	for range 8 {
		callers.Go(func() {
			for !done.Load() {
				command := fmt.Sprint(sent.Add(1))
				resp, err := client.Do(c.request("router", port, strings.NewReader(command)))
				if err != nil {
					t.Error(err)
					return
				}
				if body, err := io.ReadAll(resp.Body); err != nil || string(body) != command {
					t.Errorf("command %s: %s, %q, %v", command, resp.Status, body, err)
					return
				}
			}
		})
	}
	for i := range svc.endpoints {
		old, fresh := svc.endpoints[i].Load(), start()
		testenv.Eventually(t, func() error {
			if _, metrics := get("http://" + old.health + "/metrics"); !strings.Contains(metrics, `result="Forwarded"`) {
				return fmt.Errorf("replica %d has carried no traffic", i)
			}
			return nil
		})
		old.drain()
		old.awaitReadiness(http.StatusServiceUnavailable)
		svc.endpoints[i].Store(fresh)
		<-old.stopped
	}
}
