package client_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func TestEachLossIsToldOnce(t *testing.T) {
	stand, sandbox := claimed(t)
	count := func() error {
		_, err := sandbox.Exec(t.Context(), client.Command{Args: shell("echo >>runs")})
		return err
	}
	for i, call := range []func() error{
		count,
		func() error { return sandbox.Upload(t.Context(), "runs", strings.NewReader("uploaded")) },
		func() error { return sandbox.Download(t.Context(), "runs", io.Discard) },
		func() error {
			_, err := sandbox.Start(t.Context(), client.Command{Args: shell("echo >>runs")})
			return err
		},
	} {
		loss := routerwire.Loss{Files: i%2 == 0, Message: "The node died.", Time: time.Unix(int64(100+i), 0).UTC()}
		stand.Loss.Store(&loss)
		err := call()
		if got, ok := errors.AsType[*client.LostError](err); !ok || *got != client.LostError(loss) {
			t.Errorf("call %d: got %v", i, err)
		}
		check(t, count())
	}

	var warnings []*client.LostError
	sandbox.OnLoss(func(loss *client.LostError) { warnings = append(warnings, loss) })
	stand.Loss.Store(&routerwire.Loss{Time: time.Unix(200, 0)})
	var runs strings.Builder
	check(t, errors.Join(count(), sandbox.Download(t.Context(), "runs", &runs)))
	if len(warnings) != 1 || runs.String() != strings.Repeat("\n", 5) {
		t.Errorf("got the warnings %v, and the runs %q", warnings, &runs)
	}
}

func TestResumeTellsOfALossWhileItRan(t *testing.T) {
	w := newWorld(t, "")
	w.report(ready, restored, filesKept, condition(api.ConditionLost, "True", api.ReasonFilesLost))
	if got := must(w.sandbox.Resume(t.Context())); got != memory(false, api.ReasonFilesLost) {
		t.Errorf("got %+v", got)
	}
	if _, err := w.sandbox.Suspend(t.Context()); !errors.As(err, new(*client.LostError)) || w.object().Spec.Suspended() {
		t.Errorf("the next call: got %v", err)
	}
}

func TestALossySuspensionIsRefused(t *testing.T) {
	var processes atomic.Int32
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(guestwire.Activity{Processes: int(processes.Load()), Commands: []string{"python3"}})
	}))
	defer router.Close()
	for _, c := range []struct {
		level, message string
		processes      int32
		refusal        string
	}{
		{api.ReasonMemory, "", 1, ""},
		{api.ReasonFiles, "Memory sleep is off.", 0, ""},
		{api.ReasonFiles, "Memory sleep is off.", 1, "1 running process (python3) would end"},
		{api.ReasonFiles, "The policy's suspendMode is Files.", 1, ""},
		{api.ReasonVolumes, "The policy's suspendMode is Volumes.", 1, ""},
		{api.ReasonVolumes, "There is no guest.", 0, "would be lost: There is no guest."},
		{api.ReasonUnsavable, "The policy's suspendMode is Memory. It is off.", 0, "--discard"},
	} {
		w := newWorld(t, router.URL)
		processes.Store(c.processes)
		savable := condition(api.ConditionSavable, "True", c.level)
		savable.Message = c.message
		w.report(ready, savable)
		suspend := w.sandbox.Suspend
		if c.refusal != "" {
			_, err := suspend(t.Context())
			lossy, ok := errors.AsType[*client.LossyError](err)
			if !ok || !strings.Contains(err.Error(), c.refusal) || lossy.Files == (c.level == api.ReasonFiles) || w.object().Spec.Suspended() {
				t.Fatalf("%+v: got %v", c, err)
			}
			suspend = w.sandbox.SuspendAndDiscard
		}
		result := begin(t, suspend)
		w.awaitSuspended(true)
		if got := w.object().Annotations[api.AnnotationDiscard]; (got == "2") != (c.refusal != "") {
			t.Errorf("%+v: the discard annotation is %q", c, got)
		}
		w.report(stopped, filesOnly, filesKept)
		if got := must(result()); got.Kept || !got.FilesKept {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestAnOldHandleLeavesALaterSandboxAlone(t *testing.T) {
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(routerwire.HeaderUID) != "" {
			refuse(w, routerwire.CodeNotFound)
		}
	}))
	defer router.Close()
	w := newWorld(t, router.URL)
	check(t, w.sandbox.Release(t.Context()))
	check(t, cluster.Client.Create(t.Context(), w.newSandbox("source")))
	w.report(ready)

	_, execErr := w.sandbox.Exec(t.Context(), client.Command{Args: shell("true")})
	_, suspendErr := w.sandbox.SuspendAndDiscard(t.Context())
	_, resumeErr := w.sandbox.Resume(t.Context())
	_, snapshotErr := w.sandbox.Snapshot(t.Context(), "")
	for i, err := range []error{execErr, suspendErr, resumeErr, snapshotErr} {
		if !errors.Is(err, client.ErrGone) {
			t.Errorf("call %d: got %v", i, err)
		}
	}
	if later := w.object(); later.Spec.Suspended() || metav1.HasAnnotation(later.ObjectMeta, api.AnnotationDiscard) {
		t.Errorf("the later sandbox is now %+v", later)
	}
}

func TestAResultNamesTheLimitThatEndedIt(t *testing.T) {
	sandbox := behind(t, func(w http.ResponseWriter, r *http.Request) {
		conn := guestwire.NewConn(must(websocket.Accept(w, r, nil)))
		defer conn.Close()
		_, _, _ = conn.Receive(t.Context())
		_ = conn.SendJSON(t.Context(), guestwire.KindExit, guestwire.Exit{Code: 137, Signal: 9, Reason: guestwire.ReasonOutOfMemory, Message: "why"})
		_, _, _ = conn.Receive(t.Context())
	})
	want := client.Result{ExitCode: 137, Signal: 9, Reason: client.ReasonOutOfMemory, Message: "why"}
	if got, err := sandbox.Exec(t.Context(), client.Command{Args: shell("true")}); got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}
