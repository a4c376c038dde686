package sleep

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/saved"
)

const (
	tidyInterval = 15 * time.Second
	// releaseRetry is the time between tries to let a sandbox go on. Its callers are waiting.
	releaseRetry = time.Second
)

func (a *Agent) tidySoon() {
	select {
	case a.untidy <- struct{}{}:
	default:
	}
}

// keepTidy undoes what nobody wants any more. There are no finalizers, so no deletion waits for a node.
func (a *Agent) keepTidy(ctx context.Context) error {
	for ctx.Err() == nil {
		var pods corev1.PodList
		err := a.cached.List(ctx, &pods, client.UnsafeDisableDeepCopy)
		if err == nil {
			err = errors.Join(a.tidyPods(ctx, pods.Items), a.tidySnapshots(ctx))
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

// find returns a snapshot if it still exists and has not failed. Only a live read can say that it does not.
func (a *Agent) find(ctx context.Context, id saved.Identity) (*v1alpha1.SandboxSnapshot, error) {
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
		} else if _, held := holdOf(files); held && !hasEnded(pod) {
			// Apart, so that a guest which does not answer holds up no other.
			go a.tidyHold(ctx, pod)
		}
	}
	return errors.Join(errs...)
}

func (a *Agent) tidyHold(ctx context.Context, pod *corev1.Pod) {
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

func (a *Agent) tidySnapshots(ctx context.Context) error {
	entries, err := os.ReadDir(filepath.Join(a.StateDir, sleepwire.SnapshotsDir))
	errs := []error{err}
	for _, entry := range entries {
		if _, end, other := a.work.try(ctx, strings.TrimSuffix(entry.Name(), draftSuffix)); other == nil {
			errs = append(errs, a.tidySnapshot(ctx, entry.Name()))
			end()
		}
	}
	return errors.Join(errs...)
}

func (a *Agent) tidySnapshot(ctx context.Context, name string) error {
	folder := a.folder(name)
	manifest, _, err := saved.Read(folder)
	switch {
	case strings.HasSuffix(name, draftSuffix):
		return os.RemoveAll(folder)
	case unusable(err) && !a.hasUID(ctx, name):
		// A folder whose manifest cannot be read is no use to anyone, unless a later release wrote it.
		return os.RemoveAll(folder)
	case unusable(err):
		return nil
	case err != nil:
		return err
	}
	snapshot, err := a.find(ctx, manifest.Identity)
	if err != nil {
		return err
	}
	if snapshot != nil {
		return a.dropIfSpare(ctx, snapshot)
	}
	if err := os.RemoveAll(folder); err != nil || a.Store == nil {
		return err
	}
	// Apart, so that a store that is down does not keep a sandbox paused.
	go a.deleteFromStore(ctx, manifest.Identity)
	return nil
}

// dropIfSpare removes this node's copy of another node's snapshot, unless a pod here was made from it.
func (a *Agent) dropIfSpare(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot) error {
	isOurs := func(s *v1alpha1.SandboxSnapshot) bool {
		return s.Status.Holder() == a.Node || s.Status.MoveTo == a.Node
	}
	usesIt := func(pod corev1.Pod) bool {
		// A pod that was saved into a sleep snapshot may have woken from an earlier one with the same name.
		return pod.Namespace == snapshot.Namespace && pod.Annotations[sleepwire.AnnotationRestore] == snapshot.Name && pod.UID != snapshot.Status.Origin.PodUID
	}
	if isOurs(snapshot) {
		return nil
	}
	var pods corev1.PodList
	if err := a.cached.List(ctx, &pods, client.UnsafeDisableDeepCopy); err != nil || slices.ContainsFunc(pods.Items, usesIt) {
		return err
	}
	// The cache may not show that this node has just taken it over.
	var live v1alpha1.SandboxSnapshot
	if err := a.live.Get(ctx, client.ObjectKeyFromObject(snapshot), &live); err != nil || isOurs(&live) {
		return client.IgnoreNotFound(err)
	}
	for _, part := range []saved.Part{saved.Whole, saved.Archives} {
		a.verified.Delete(verifiedKey{string(snapshot.UID), part})
	}
	return os.RemoveAll(a.folder(string(snapshot.UID)))
}

// hasUID reports whether one of this node's snapshots has a UID.
func (a *Agent) hasUID(ctx context.Context, uid string) bool {
	var snapshots v1alpha1.SandboxSnapshotList
	return a.cached.List(ctx, &snapshots, client.UnsafeDisableDeepCopy) != nil ||
		slices.ContainsFunc(snapshots.Items, func(s v1alpha1.SandboxSnapshot) bool { return string(s.UID) == uid })
}
