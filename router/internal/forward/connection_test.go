package forward

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestConnectionsArePooledByPodNotAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, ok)
		for i, step := range []struct {
			uid   string
			dials int32
		}{{"first", 1}, {"first", 1}, {"heir", 2}} {
			r.pod.Store(&Pod{UID: step.uid, IP: r.pod.Load().IP})
			r.expect(r.send(http.MethodGet, nil), "ok")
			synctest.Wait()
			if got := r.dials.Load(); got != step.dials {
				t.Errorf("request %d: %d dials, want %d", i, got, step.dials)
			}
		}
	})
}

func TestFailedDialsAreRetriedBriefly(t *testing.T) {
	for failures, want := range map[int32]string{2: "body", 100: "Unreachable"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(w http.ResponseWriter, req *http.Request) { _, _ = io.Copy(w, req.Body) })
			r.failDials.Store(failures)
			r.expect(r.send(http.MethodPost, strings.NewReader("body")), want)
		})
	}
}

func TestACallerWhoLeavesEndsTheRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{})
		r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
			say(w, "started")
			<-req.Context().Done()
			close(ended)
		})
		_ = r.send(http.MethodGet, nil).Body.Close()
		<-ended
	})
}

func TestACutResponseDoesNotLookComplete(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		say(w, "half")
		panic(http.ErrAbortHandler)
	})
	r.expect(r.send(http.MethodGet, nil), "cut: half")
}

func TestAResponsesFieldsAreLimitedFinishedOrNot(t *testing.T) {
	lines := strings.Repeat("a:\n", 3000)
	for rest, want := range map[string]string{
		lines[:3*201] + "\n": "ConnectionLost", lines[:3*300]: "ConnectionLost", "\n" + lines: lines,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\nContent-Length: 9000\n"+rest)
				_, _ = io.Copy(io.Discard, conn)
			})
			r.expect(r.send(http.MethodGet, nil), want)
			time.Sleep(2 * idleTimeout)
		})
	}
}
