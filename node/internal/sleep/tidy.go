package sleep

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/saved"
)

const (
	tidyInterval = 15 * time.Second
	// storeTidyInterval is the mean time between one node's looks for objects that a lost node left in the store.
	storeTidyInterval = time.Hour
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
		if err := errors.Join(a.tidyPods(ctx), a.tidySnapshots(ctx)); err != nil && ctx.Err() == nil {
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

// wanted reports whether a snapshot still exists and has not failed. Only a live read can say no.
func (a *Agent) wanted(ctx context.Context, id saved.Identity) (bool, error) {
	for _, reader := range []client.Reader{a.cached, a.live} {
		var snapshot v1alpha1.SandboxSnapshot
		err := reader.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, &snapshot)
		if client.IgnoreNotFound(err) != nil || (string(snapshot.UID) == id.UID && snapshot.DeletionTimestamp == nil && readiness(&snapshot) != metav1.ConditionFalse) {
			return true, err
		}
	}
	return false, nil
}

// each calls tidy for the entries of a folder that no job is busy with.
func (a *Agent) each(ctx context.Context, dir string, tidy func(name string) error) error {
	entries, err := os.ReadDir(filepath.Join(a.StateDir, dir))
	errs := []error{err}
	for _, entry := range entries {
		if _, end, other := a.work.try(ctx, strings.TrimSuffix(entry.Name(), draftSuffix)); other == nil {
			errs = append(errs, tidy(entry.Name()))
			end()
		}
	}
	return errors.Join(errs...)
}

func (a *Agent) tidyPods(ctx context.Context) error {
	var pods corev1.PodList
	if err := a.cached.List(ctx, &pods, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	known := map[string]bool{}
	for i := range pods.Items {
		known[string(pods.Items[i].UID)] = true
	}
	return a.each(ctx, sleepwire.PodsDir, func(uid string) error {
		files := sleepwire.PodIn(a.StateDir, uid)
		sandbox, _ := files.Sandbox.Read()
		// The wrapper makes the folder a moment before runsc knows the sandbox, and maybe before we know the pod.
		if info, err := os.Stat(files.Dir); err == nil && !known[uid] && !a.Runtime.Has(sandbox.ID) && time.Since(info.ModTime()) > 10*time.Second {
			return os.RemoveAll(files.Dir)
		}
		hold, err := files.Hold.Read()
		if err != nil || !known[uid] {
			return nil
		}
		if wanted, err := a.wanted(ctx, saved.Identity(hold)); wanted {
			return err
		}
		return a.release(ctx, types.UID(uid), hold.UID)
	})
}

func (a *Agent) tidySnapshots(ctx context.Context) error {
	return a.each(ctx, sleepwire.SnapshotsDir, func(name string) error {
		folder := a.folder(name)
		manifest, _, err := saved.Read(folder)
		// A folder whose manifest cannot be read is no use to anyone, unless a later release wrote it.
		if strings.HasSuffix(name, draftSuffix) || err != nil {
			if !strings.HasSuffix(name, draftSuffix) && a.hasUID(ctx, name) {
				return nil
			}
			return os.RemoveAll(folder)
		}
		if wanted, err := a.wanted(ctx, manifest.Identity); wanted {
			return err
		}
		if err := os.RemoveAll(folder); err != nil || a.Store == nil {
			return err
		}
		// Apart, so that a store that is down does not keep a sandbox paused.
		go a.deleteFromStore(ctx, manifest.Identity)
		return nil
	})
}

// hasUID reports whether one of this node's snapshots has a UID.
func (a *Agent) hasUID(ctx context.Context, uid string) bool {
	var snapshots v1alpha1.SandboxSnapshotList
	return a.cached.List(ctx, &snapshots, client.UnsafeDisableDeepCopy) != nil ||
		slices.ContainsFunc(snapshots.Items, func(s v1alpha1.SandboxSnapshot) bool { return string(s.UID) == uid })
}

// deleteFromStore leaves a failure to keepStoreTidy.
func (a *Agent) deleteFromStore(ctx context.Context, id saved.Identity) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, end, err := a.work.begin(ctx, uploadOf(id.UID))
	if err == nil {
		defer end()
		err = a.Store.Delete(ctx, id)
	}
	if err != nil {
		slog.Error("cannot delete a snapshot from the store; it will be swept up later", "snapshot", id.UID, "error", err)
	}
}

func (a *Agent) keepStoreTidy(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(rand.N(2 * storeTidyInterval)):
		}
		if err := a.tidyStore(ctx); err != nil && ctx.Err() == nil {
			slog.Error("cannot tidy the store; will try again", "error", err)
		}
	}
}

// tidyStore lists the store first: an object is never older than its SandboxSnapshot.
func (a *Agent) tidyStore(ctx context.Context) error {
	objects, err := a.Store.List(ctx)
	if err != nil || len(objects) == 0 {
		return err
	}
	snapshots := &metav1.PartialObjectMetadataList{}
	snapshots.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("SandboxSnapshotList"))
	if err := a.live.List(ctx, snapshots); err != nil {
		return err
	}
	exists := map[string]bool{}
	for i := range snapshots.Items {
		exists[string(snapshots.Items[i].UID)] = true
	}
	for _, object := range objects {
		if !exists[object.UID] {
			a.deleteFromStore(ctx, saved.Identity{Namespace: object.Namespace, UID: object.UID})
		}
	}
	return nil
}
