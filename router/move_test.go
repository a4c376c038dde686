package router

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func TestRequestsAreHeldWhileASandboxIsBetweenPods(t *testing.T) {
	n := newTenant(t)
	held := []api.Phase{api.PhaseFallingAsleep, api.PhaseAsleep, api.PhaseMoving, api.PhaseSuspending}
	for _, phase := range held {
		n.report(n.running(strings.ToLower(string(phase))), phase)
	}
	evicted := n.sandbox("evicted")
	n.report(evicted, api.PhaseRunning)
	check(t, cluster.Client.Delete(ctx, n.pod("evicted", "127.0.0.1", of(evicted), func(p *corev1.Pod) { p.Spec.NodeName = "node" })))
	r, token := startReplica(t, "--wake-timeout=200ms"), n.account("all", proxyRule()).token
	for _, name := range append(held, "evicted") {
		r.expect(call{in: n, name: strings.ToLower(string(name)), token: token}, "503 WakeTimeout")
	}
}

func TestOnlyARequestThatNeverRanFollowsItsSandbox(t *testing.T) {
	hang := func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		t.Cleanup(func() { _ = conn.Close() })
	}
	readAndHang := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		hang(w, r)
	}
	handBack := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		w.Header().Set(guestwire.HeaderNotRun, "true")
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	for name, c := range map[string]struct {
		path, body string
		oldPod     http.HandlerFunc
		want       routerwire.Code
	}{
		"no connection":              {"/execute", "data", nil, ""},
		"the guest asks for no body": {guestwire.FilePath, "data", hang, ""},
		"the guest has the body":     {guestwire.FilePath, "data", readAndHang, routerwire.CodeConnectionLost},
		"another server is silent":   {"/execute", "data", hang, routerwire.CodeConnectionLost},
		"handed back":                {"/execute", "data", handBack, ""},
		"handed back, but too long":  {"/execute", strings.Repeat("x", 20<<10), handBack, routerwire.CodeNotReady},
	} {
		t.Run(name, func(t *testing.T) {
			n := newTenant(t)
			box := n.sandbox("box")
			old := n.pod("box", "127.0.0.2", of(box))
			n.report(box, api.PhaseRunning)
			r, token := startReplica(t), n.account("all", proxyRule()).token
			var runs atomic.Int32
			port := listen(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				runs.Add(1)
				_, _ = w.Write(body)
			})
			reached := make(chan struct{}, 1)
			if c.oldPod != nil {
				listen(t, "127.0.0.2:"+port, func(w http.ResponseWriter, r *http.Request) {
					c.oldPod(w, r)
					reached <- struct{}{}
				})
			}

			// The router has not heard of the move when the request comes.
			r.watches.Lock()
			n.report(box, api.PhaseMoving)
			req := call{in: n, name: "box", token: token}.request(r.traffic, port, strings.NewReader(c.body))
			req.URL.Path = c.path
			answer := make(chan string, 1)
			go func() { answer <- bodyOrCode(req) }()
			if c.oldPod != nil {
				<-reached
			} else {
				time.Sleep(time.Second) // So that the request is likely to try the old pod.
			}
			r.watches.Unlock()
			check(t, cluster.Client.Delete(ctx, old, client.GracePeriodSeconds(0)))
			n.pod("box", "127.0.0.1", of(box))
			n.report(box, api.PhaseRunning)

			want, wantRuns := string(c.want), int32(0)
			if c.want == "" {
				want, wantRuns = c.body, 1
			}
			if got := <-answer; got != want || runs.Load() != wantRuns {
				t.Errorf("got %.80q after %d runs in the new pod, want %q", got, runs.Load(), want)
			}
		})
	}
}

func TestARequestEndsWhenItsPodRestartsAtAnotherAddress(t *testing.T) {
	n := newTenant(t)
	box := n.sandbox("box")
	pod := n.pod("box", "127.0.0.2", of(box))
	n.report(box, api.PhaseRunning)
	r, token := startReplica(t), n.account("all", proxyRule()).token
	reached := make(chan struct{})
	port := listen(t, "127.0.0.2:0", func(_ http.ResponseWriter, r *http.Request) {
		close(reached)
		<-r.Context().Done()
	})
	req := call{in: n, name: "box", token: token, headers: map[string]string{routerwire.HeaderTimeout: "30"}}.request(r.traffic, port, nil)
	answer := make(chan string, 1)
	go func() { answer <- bodyOrCode(req) }()
	<-reached

	pod.Status.PodIP, pod.Status.PodIPs = "127.0.0.1", nil
	check(t, cluster.Client.Status().Update(ctx, pod))
	if got := <-answer; got != string(routerwire.CodeConnectionLost) {
		t.Errorf("got %q, want the request to be cut", got)
	}
}

func bodyOrCode(req *http.Request) string {
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	if refusal := routerwire.ReadError(resp); refusal != nil {
		return string(refusal.Code)
	}
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

func TestACallerWhoAsksIsToldOfALoss(t *testing.T) {
	n := newTenant(t)
	lost := holding(api.ConditionLost, api.ReasonFilesLost, "The node died.")
	n.report(n.running("box", claimedBy("claim")), api.PhaseRunning, lost)
	r, token := startReplica(t), n.account("claimer", claimRule).token
	knowing := func(loss string) call {
		return call{in: n, name: "box", token: token, headers: map[string]string{routerwire.HeaderKnownLoss: loss}}
	}
	refusal := fmt.Sprintf("409 Lost: sandbox owner in namespace %s has lost work: The node died.", n.name)
	r.expect(knowing(routerwire.NoLoss), refusal)
	r.expect(knowing(lost.LastTransitionTime.Add(-time.Second).Format(time.RFC3339)), refusal)
	r.expect(knowing(lost.LastTransitionTime.Format(time.RFC3339)), "hello")
	r.expect(knowing("yesterday"), "400 BadRequest")

	forger := listen(t, "127.0.0.1:0", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set(routerwire.HeaderLost, "forged") })
	for _, known := range []string{"", routerwire.NoLoss} {
		resp, err := http.DefaultClient.Do(knowing(known).request(r.traffic, forger, nil))
		check(t, err)
		check(t, resp.Body.Close())
		if got := routerwire.DecodeLoss(resp.Header.Get(routerwire.HeaderLost)); !got.Files || got.Message != lost.Message {
			t.Errorf("knowing %q: the response names %+v", known, got)
		}
	}
}

func TestAnOldClaimReachesNoLaterSandbox(t *testing.T) {
	n := newTenant(t)
	n.running("box", claimedBy("second"))
	r, token := startReplica(t), n.account("claimer", claimRule).token
	of := func(name, claim string) call {
		return call{in: n, name: name, token: token, headers: map[string]string{routerwire.HeaderClaimUID: claim}}
	}
	r.expect(of("box", "second"), "hello")
	r.expect(of("box", "first"), notFound)
	r.expect(of("deleted", "first"), notFound)
}
