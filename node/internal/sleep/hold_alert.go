package sleep

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// A pod is held for an alert in the same way as for a snapshot, so it can be deleted and the next agent can release it.
// The save of a quarantine takes the hold over.

const (
	// alertHold takes the place of a snapshot's UID in such a hold.
	alertHold = "alert"
	// freezePatience is how long to wait for the guest to freeze before pausing anyway. Hostile code may stop it from
	// answering.
	freezePatience = 100 * time.Millisecond
)

// alertOf returns the file that names the SandboxAlert for which a pod must stay stopped. The file is separate from the
// hold, so it survives when a snapshot takes the hold over.
func alertOf(files sleepwire.Pod) sleepwire.File[string] {
	return sleepwire.File[string](filepath.Join(files.Dir, "alert.json"))
}

// HoldForAlert starts to stop a pod for an alert that is about to be posted, and closes stopped when the attempt ends.
// After posted is closed, the pod resumes unless the alert exists and its response is Quarantine or Delete.
func (a *Agent) HoldForAlert(ctx context.Context, pod *corev1.Pod, alert string, posted <-chan struct{}) (stopped <-chan struct{}) {
	done := make(chan struct{})
	a.posting.Store(alert, true)
	go func() {
		if err := a.stopForAlert(ctx, pod, alert); err != nil && ctx.Err() == nil {
			slog.Warn("cannot stop a sandbox ahead of its alert", "pod", client.ObjectKeyFromObject(pod), "error", err)
		}
		close(done)
		<-posted
		a.posting.Delete(alert)
		a.tidySoon()
	}()
	return done
}

func (a *Agent) stopForAlert(ctx context.Context, pod *corev1.Pod, alert string) error {
	files := a.filesOf(pod)
	if len(keptFolders(pod)) == 0 && !a.canPause(files) {
		return nil
	}
	turn, end, err := a.work.begin(ctx, string(pod.UID))
	if err != nil {
		return err
	}
	defer end()
	if err := alertOf(files).Write(alert); err != nil {
		return err
	}
	if hold, held := holdOf(files); held && hold.UID != alertHold && !hold.Brief {
		return nil // It is stopped for a sleep, and release will see the alert.
	}
	return a.holdForAlert(turn, pod)
}

// canPause requires the wrapper, since without it a paused pod cannot be deleted.
func (a *Agent) canPause(files sleepwire.Pod) bool { return a.Runtime != nil && files.Sandbox.Exists() }

// holdForAlert freezes a pod, and also pauses it if the node can. The caller holds the pod's lock.
func (a *Agent) holdForAlert(ctx context.Context, pod *corev1.Pod) error {
	files := a.filesOf(pod)
	if !a.canPause(files) {
		return a.freezeForAlert(ctx, pod, reachPatience, true)
	}
	// Freeze before pausing: a save that needs the guest must undo the pause, and the freeze then keeps the processes
	// stopped. lastChance is false, because with it the guest would treat an interrupted freeze as complete.
	if len(keptFolders(pod)) > 0 && !files.Hold.Exists() {
		if err := a.freezeForAlert(ctx, pod, freezePatience, false); err != nil {
			slog.Debug("pausing a sandbox whose guest has not frozen it", "pod", client.ObjectKeyFromObject(pod), "error", err)
		}
	}
	sandbox, err := files.Sandbox.Read()
	if err != nil {
		return err
	}
	if err := files.Hold.Write(sleepwire.Hold{UID: alertHold}); err != nil {
		return err
	}
	return a.Runtime.SetPaused(ctx, sandbox.ID, true)
}

func (a *Agent) freezeForAlert(ctx context.Context, pod *corev1.Pod, patience time.Duration, lastChance bool) error {
	guest, err := a.guestOf(pod)
	if err != nil {
		return err
	}
	if err := a.filesOf(pod).Frozen.Write(sleepwire.Hold{UID: alertHold}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return guest.Freeze(ctx, lastChance)
}

// forgetAnswered removes a pod's alert file, unless the alert's response stops the sandbox or is not decided yet. The
// caller holds the pod's lock.
func (a *Agent) forgetAnswered(ctx context.Context, pod *corev1.Pod) error {
	mark := alertOf(a.filesOf(pod))
	name, err := mark.Read()
	if err != nil {
		return mark.Remove()
	}
	if _, posting := a.posting.Load(name); posting {
		return nil
	}
	var alert v1alpha1.SandboxAlert
	err = a.live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &alert)
	// Forbidden means that detection has been turned off, which removes the agent's right to read alerts.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return mark.Remove()
	}
	if response := alert.Status.Response; err != nil || response == "" || response == v1alpha1.ResponseDelete || alert.Quarantines() {
		return err
	}
	return mark.Remove()
}
