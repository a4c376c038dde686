package client_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func TestAPassiveHandleWakesASleeperOnlyToResumeIt(t *testing.T) {
	var refusals atomic.Int32
	woken := make(chan struct{}, 16)
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(routerwire.HeaderPassive) == "true" {
			refusals.Add(1)
			refuse(w, routerwire.CodeAsleep)
		} else {
			woken <- struct{}{}
		}
	}))
	defer router.Close()
	w := newWorld(t, router.URL)
	w.report(condition(api.ConditionReady, "False", api.ReasonAsleep), inPhase(api.PhaseAsleep), saved)
	passive := w.sandbox.Passive()
	if got, want := passive.UID(), string(w.object().UID); got != want {
		t.Errorf("the UID is %q, want %q", got, want)
	}
	_, listErr := passive.ReadDir(t.Context(), "/")
	_, execErr := passive.Exec(t.Context(), client.Command{Args: shell("true")})
	if !errors.Is(listErr, client.ErrAsleep) || !errors.Is(execErr, client.ErrAsleep) || refusals.Load() != 2 {
		t.Fatalf("got %v and %v after %d refusals", listErr, execErr, refusals.Load())
	}

	resumed := make(chan error, 1)
	go func() {
		_, err := passive.Resume(t.Context())
		resumed <- err
	}()
	select {
	case err := <-resumed:
		t.Fatalf("Resume woke nothing: %v", err)
	case <-woken:
	}
	w.report(ready, restored)
	check(t, <-resumed)
	if _, err := w.sandbox.ReadDir(t.Context(), "/"); errors.Is(err, client.ErrAsleep) {
		t.Error("the first handle has become passive too")
	}
}
