package sleep

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// callTimeout limits the calls to a guest that carry no folder.
const callTimeout = 10 * time.Second

// holdOf returns the snapshot that a pod is held for. A held pod is either paused by runsc or frozen by its guest.
func holdOf(files sleepwire.Pod) (sleepwire.Hold, bool) {
	hold, err := files.Hold.Read()
	if err != nil {
		hold, err = files.Frozen.Read()
	}
	return hold, err == nil
}

// releaseStale resumes a held pod if no snapshot or alert needs it stopped. The caller holds the pod's lock, so no save
// is in progress.
func (a *Agent) releaseStale(ctx context.Context, pod *corev1.Pod) error {
	if err := a.forgetAnswered(ctx, pod); err != nil {
		return err
	}
	hold, held := holdOf(a.filesOf(pod))
	if !held || (hold.UID == alertHold && alertOf(a.filesOf(pod)).Exists()) {
		return nil
	}
	if !hold.Brief && hold.UID != alertHold {
		if snapshot, err := a.find(ctx, snapshotdir.Identity{Namespace: hold.Namespace, Name: hold.Name, UID: hold.UID}); snapshot != nil || err != nil {
			return err
		}
	}
	return a.release(ctx, pod, hold.UID)
}

// release resumes a pod that is held for the given snapshot, unless an alert must keep it stopped. The caller holds the
// pod's lock.
func (a *Agent) release(ctx context.Context, pod *corev1.Pod, snapshotUID string) error {
	files := a.filesOf(pod)
	hold, held := holdOf(files)
	if !held || hold.UID != snapshotUID || files.Dismissed.Exists() {
		return nil
	}
	// Delete the snapshot before resuming, so that a stale snapshot can never be restored as the current state.
	if !hold.Brief && hold.UID != alertHold {
		if err := a.drop(snapshotUID); err != nil {
			return err
		}
		a.toTidy.Add(snapshotUID)
	}
	if alertOf(files).Exists() {
		return a.holdForAlert(ctx, pod)
	}
	if err := a.resume(ctx, files); err != nil || !files.Frozen.Exists() {
		return err
	}
	if err := a.tell(ctx, pod, guestwire.ThawPath); err != nil {
		return fmt.Errorf("thaw the guest: %w", err)
	}
	return files.Frozen.Remove()
}

// resume undoes a pause.
func (a *Agent) resume(ctx context.Context, files sleepwire.Pod) error {
	if !files.Hold.Exists() {
		return nil
	}
	if a.Runtime == nil {
		return errors.New("the sandbox was paused before memory sleep was turned off; turn it on again")
	}
	if sandbox, err := files.Sandbox.Read(); err == nil && a.Runtime.Answers(sandbox.ID) {
		if err := a.Runtime.SetPaused(ctx, sandbox.ID, false); err != nil {
			return err
		}
	}
	return files.Hold.Remove()
}

// tell posts to one of the guest's endpoints that answer immediately.
func (a *Agent) tell(ctx context.Context, pod *corev1.Pod, path string) error {
	guest, err := a.guestOf(pod)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return guest.Post(ctx, path)
}
