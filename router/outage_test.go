package router

import (
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/api"
)

func TestKnownCallersOutlastTheAPIServer(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	n.report(n.running("box", claimedBy("claim"), idleAfter(4*time.Second)), api.PhaseRunning)
	r := startReplica(t)
	claimer, proxier := n.account("claimer", claimRule).token, n.account("proxier", proxyRule()).token
	stranger := n.account("stranger", claimRule).token
	for _, token := range []string{claimer, proxier} {
		r.expect(call{in: n, name: "box", token: token}, "hello")
	}

	r.apiDown.Store(true)
	time.Sleep(31 * time.Second) // Every answer that the router has is now past its lifetime.
	for _, token := range []string{claimer, proxier} {
		r.expect(call{in: n, name: "box", token: token}, "hello")
	}
	r.expect(call{in: n, name: "box", token: stranger}, "503 Unavailable: the Kubernetes API gives the router no answer")
	r.expect(call{in: n, name: "other", token: claimer}, "503 Unavailable")

	r.apiDown.Store(false)
	r.await(call{in: n, name: "box", token: stranger}, "hello")
}
