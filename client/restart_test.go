package client_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// restarting returns a world whose router refuses with code until back is set, and the guest's work folder.
func restarting(t *testing.T, code routerwire.Code, back *atomic.Bool) (*world, string) {
	guest := guesttest.Start(t)
	toGuest := httputil.NewSingleHostReverseProxy(must(url.Parse(guest.URL)))
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if back.Load() {
			toGuest.ServeHTTP(w, r)
		} else {
			refuse(w, code)
		}
	}))
	t.Cleanup(router.Close)
	w := newWorld(t, router.URL)
	w.annotate(map[string]string{api.AnnotationGuest: api.GuestInject})
	return w, guest.Root
}

func (w *world) annotate(annotations map[string]string) {
	sandbox := w.object()
	sandbox.Annotations = annotations
	check(w.t, cluster.Client.Update(w.t.Context(), sandbox))
}

var (
	notReady = condition(api.ConditionReady, "False", api.ReasonDependenciesNotReady)
	crashing = condition(api.ConditionStuck, "True", api.ReasonStartFailed)
)

func TestACommandWaitsForASandboxThatIsComingBack(t *testing.T) {
	for name, c := range map[string]struct {
		code       routerwire.Code
		conditions []metav1.Condition
	}{
		"its crash is not noticed yet": {routerwire.CodeUnreachable, []metav1.Condition{ready}},
		"it is unready":                {routerwire.CodeNotReady, []metav1.Condition{notReady, inPhase(api.PhaseUnready)}},
		"the kubelet is backing off":   {routerwire.CodeNotReady, []metav1.Condition{notReady, crashing, inPhase(api.PhaseWaking)}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var back atomic.Bool
			w, folder := restarting(t, c.code, &back)
			w.report(c.conditions...)
			command := client.Command{Args: shell("echo ran >>log"), Progress: func(client.ClaimStatus) { back.Store(true) }}
			_, err := w.sandbox.Exec(t.Context(), command)
			check(t, err)
			back.Store(false)
			process, err := w.sandbox.Start(t.Context(), command)
			check(t, err)
			must(process.Wait(t.Context(), nil, nil))
			if got := string(must(os.ReadFile(folder + "/log"))); got != "ran\nran\n" {
				t.Errorf("two commands wrote %q", got)
			}
		})
	}
}

func TestACommandDoesNotWaitInVain(t *testing.T) {
	for name, c := range map[string]struct {
		code    routerwire.Code
		prepare func(*world)
	}{
		"it cannot start": {routerwire.CodeNotReady, func(w *world) { w.report(notReady, crashing, inPhase(api.PhaseStarting)) }},
		"it has no guest": {routerwire.CodeUnreachable, func(w *world) { w.annotate(nil) }},
		"it is suspended": {routerwire.CodeSuspended, func(w *world) { w.report(notReady, inPhase(api.PhaseSuspended)) }},
		"it may have run": {routerwire.CodeConnectionLost, func(*world) {}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := restarting(t, c.code, new(atomic.Bool))
			c.prepare(w)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, err := w.sandbox.Start(ctx, client.Command{Args: shell("true"), Progress: func(client.ClaimStatus) { cancel() }})
			if refused, ok := errors.AsType[*client.RequestError](err); !ok || refused.Reason != string(c.code) || ctx.Err() != nil {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestWaitingForARestartEndsWithTheContext(t *testing.T) {
	w, _ := restarting(t, routerwire.CodeNotReady, new(atomic.Bool))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := w.sandbox.Exec(ctx, client.Command{Args: shell("true"), Progress: func(client.ClaimStatus) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
