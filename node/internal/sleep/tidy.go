package sleep

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

const (
	tidyInterval = 15 * time.Second
	// releaseRetry is the time between tries to let a sandbox go on. Its callers are waiting.
	releaseRetry = time.Second
	// alertPollInterval is the time between looks at an alert that holds a pod.
	alertPollInterval = 500 * time.Millisecond
)

func (a *Agent) tidySoon() {
	select {
	case a.untidy <- struct{}{}:
	default:
	}
}

// keepTidy resumes pods that no longer need to be held, and removes the state of deleted pods. It is used instead of
// finalizers, so that no deletion has to wait for a node.
func (a *Agent) keepTidy(ctx context.Context) error {
	for ctx.Err() == nil {
		var pods corev1.PodList
		err := a.cached.List(ctx, &pods, client.UnsafeDisableDeepCopy)
		if err == nil {
			err = a.tidyPods(ctx, pods.Items)
		}
		if err != nil && ctx.Err() == nil {
			slog.Error("cannot tidy up; will try again", "error", err)
		}
		time.Sleep(100 * time.Millisecond)
		select {
		case <-ctx.Done():
		case <-a.untidy:
		case <-time.After(tidyInterval):
		}
	}
	return nil
}

// keepLocksTidy has a timer of its own, because keepTidy runs several times a second while sandboxes come and go.
func (a *Agent) keepLocksTidy(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(context.Context) {
		if err := a.Runtime.RemoveStaleLocks(); err != nil {
			slog.Error("cannot remove runsc's stale lock files; will try again", "error", err)
		}
	}, tidyInterval)
	return nil
}

// find returns a snapshot if it still exists and has not failed. A miss in the cache is confirmed with a live read.
func (a *Agent) find(ctx context.Context, id snapshotdir.Identity) (*v1alpha1.SandboxSnapshot, error) {
	for _, reader := range []client.Reader{a.cached, a.live} {
		var snapshot v1alpha1.SandboxSnapshot
		if err := reader.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, &snapshot); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if string(snapshot.UID) == id.UID && snapshot.DeletionTimestamp == nil && readiness(&snapshot) != metav1.ConditionFalse {
			return &snapshot, nil
		}
	}
	return nil, nil
}

func (a *Agent) tidyPods(ctx context.Context, pods []corev1.Pod) error {
	known := map[string]*corev1.Pod{}
	for i := range pods {
		known[string(pods[i].UID)] = &pods[i]
	}
	entries, err := os.ReadDir(filepath.Join(a.StateDir, sleepwire.PodsDir))
	errs := []error{err}
	for _, entry := range entries {
		files, pod := sleepwire.PodIn(a.StateDir, entry.Name()), known[entry.Name()]
		if pod == nil {
			errs = append(errs, a.tidyUnknownPod(files))
		} else if _, held := holdOf(files); (held || alertOf(files).Exists()) && !hasEnded(pod) {
			// Use a goroutine, so that an unresponsive guest does not delay the other pods.
			go a.tidyHold(ctx, pod)
		}
	}
	return errors.Join(errs...)
}

func (a *Agent) tidyHold(ctx context.Context, pod *corev1.Pod) {
	// Alerts are not watched, so poll for the response. All pods share one timer, because a timer per pod would make
	// each pass schedule several more.
	if alertOf(a.filesOf(pod)).Exists() {
		a.alertPoll.Reset(alertPollInterval)
	}
	turn, end, other := a.work.try(ctx, string(pod.UID))
	if other != nil {
		return
	}
	defer end()
	if err := a.releaseStale(turn, pod); err != nil && turn.Err() == nil {
		slog.Error("cannot let a sandbox go on; will try again", "pod", client.ObjectKeyFromObject(pod), "error", err)
		time.AfterFunc(releaseRetry, a.tidySoon)
	}
}

func (a *Agent) tidyUnknownPod(files sleepwire.Pod) error {
	// The wrapper makes the folder a moment before runsc knows the sandbox, and maybe before we know the pod.
	if info, err := os.Stat(files.Dir); err != nil || time.Since(info.ModTime()) < 10*time.Second {
		return nil
	}
	if sandbox, _ := files.Sandbox.Read(); a.Runtime == nil || !a.Runtime.Has(sandbox.ID) {
		return os.RemoveAll(files.Dir)
	}
	if files.Hold.Exists() && !files.Dismissed.Exists() {
		return files.Dismissed.Write(true) // The pod was deleted by force while no agent ran.
	}
	return nil
}
