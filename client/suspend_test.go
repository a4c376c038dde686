package client_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/client"
)

var (
	ready      = condition(api.ConditionReady, "True", api.ReasonDependenciesReady)
	stopping   = condition(api.ConditionSuspended, "False", api.ReasonPodTerminating)
	stopped    = condition(api.ConditionSuspended, "True", api.ReasonPodTerminated)
	saving     = condition(api.ConditionMemoryKept, "Unknown", api.ReasonSaving)
	saved      = condition(api.ConditionMemoryKept, "True", api.ReasonSaved)
	saveFailed = condition(api.ConditionMemoryKept, "False", api.ReasonSaveFailed)
	restoring  = condition(api.ConditionMemoryKept, "Unknown", api.ReasonRestoring)
	restored   = condition(api.ConditionMemoryKept, "True", api.ReasonRestored)
	memoryLost = condition(api.ConditionMemoryKept, "False", api.ReasonMemoryLost)
	filesOnly  = condition(api.ConditionMemoryKept, "False", api.ReasonFilesOnly)
	filesKept  = condition(api.ConditionFilesKept, "True", api.ReasonRestored)
)

func memory(kept bool, reason string) client.Memory {
	return client.Memory{Kept: kept, FilesKept: kept, Reason: reason, Message: "because " + reason}
}

func TestAttach(t *testing.T) {
	stand, sandbox := claimed(t)
	w := newWorld(t, "")
	attach := func(namespace, name string) (*client.Sandbox, error) {
		return w.client.Attach(t.Context(), client.AttachOptions{Namespace: namespace, Name: name})
	}
	if got := must(attach(stand.Namespace, sandbox.ClaimName())); got.Name() != sandbox.Name() || got.ClaimName() != sandbox.ClaimName() {
		t.Errorf("by its claim: %+v", got)
	}
	for _, kind := range []string{"SandboxClaim", "SandboxWarmPool"} {
		owned := w.newSandbox(strings.ToLower(kind))
		owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: kind, Name: "owner", UID: "1", Controller: new(true)}}
		check(t, cluster.Client.Create(t.Context(), owned))
	}
	if got := must(attach(w.namespace, "sandboxclaim")); got.ClaimName() != "owner" {
		t.Errorf("by its own name: %+v", got)
	}
	if w.sandbox.Warm() {
		t.Error("a bare Sandbox is called warm")
	}
	check(t, w.sandbox.Release(t.Context()))
	for name, want := range map[string]string{"sandboxwarmpool": "spare of the pool owner", w.sandbox.Name(): "no claim or Sandbox has that name"} {
		if _, err := attach(w.namespace, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestSuspendAndResume(t *testing.T) {
	w := newWorld(t, "")
	if got := must(w.sandbox.Resume(t.Context())); got != (client.Memory{Kept: true, FilesKept: true}) {
		t.Errorf("resuming what never stopped: %+v", got)
	}
	suspend := begin(t, w.sandbox.Suspend)
	w.awaitSuspended(true)
	w.report(stopping, saving)
	w.report(stopped, saved)
	if got := must(suspend()); got != memory(true, api.ReasonSaved) || must(w.sandbox.Suspend(t.Context())) != got {
		t.Errorf("suspending: %+v", got)
	}

	object := w.object()
	object.Spec.OperatingMode = agents.ModeSuspended
	check(t, cluster.Client.Update(t.Context(), object))
	resume := begin(t, w.sandbox.Resume)
	w.awaitSuspended(false)
	w.report(ready, restoring)
	w.report(ready, memoryLost)
	if got := must(resume()); got != memory(false, api.ReasonMemoryLost) {
		t.Errorf("resuming: %+v", got)
	}
}

func TestAFailedSaveIsUndoneAndNotBlamedOnTheNextTry(t *testing.T) {
	w := newWorld(t, "")
	suspend := begin(t, w.sandbox.Suspend)
	w.awaitSuspended(true)
	stale := saveFailed
	stale.ObservedGeneration = w.object().Generation
	w.report(stopping, saveFailed)
	w.awaitSuspended(false)
	w.report(ready, stale)
	_, err := suspend()
	if failure, ok := errors.AsType[*client.SaveError](err); !ok || failure.Reason != api.ReasonSaveFailed {
		t.Fatalf("got %v", err)
	}

	suspend = begin(t, w.sandbox.Suspend)
	w.awaitSuspended(true)
	w.report(stopping, stale)
	time.Sleep(time.Second / 2) // So that the wait is likely to see this state.
	w.report(stopped, saved)
	if got, err := suspend(); err != nil || !got.Kept {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestResumeWakesASleeper(t *testing.T) {
	requested := make(chan struct{}, 1)
	router := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requested <- struct{}{} }))
	defer router.Close()
	w := newWorld(t, router.URL)
	w.report(condition(api.ConditionReady, "False", api.ReasonAsleep), inPhase(api.PhaseAsleep), saved)
	resume := begin(t, w.sandbox.Resume)
	<-requested
	w.report(ready, restored)
	if got := must(resume()); got != memory(true, api.ReasonRestored) {
		t.Errorf("got %+v", got)
	}
}
