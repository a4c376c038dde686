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
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

const (
	// byUID is the cache's index of this node's snapshots.
	byUID = "uid"
	// tidyRetry is when to look again at a folder that another job is using.
	tidyRetry = 250 * time.Millisecond
)

// cachedSnapshot returns one of this node's snapshots, which must not be changed, or nil.
func (a *Agent) cachedSnapshot(ctx context.Context, uid string) (*v1alpha1.SandboxSnapshot, error) {
	var snapshots v1alpha1.SandboxSnapshotList
	if err := a.cached.List(ctx, &snapshots, client.MatchingFields{byUID: uid}, client.UnsafeDisableDeepCopy); err != nil ||
		len(snapshots.Items) == 0 {
		return nil, err
	}
	return &snapshots.Items[0], nil
}

// holds reports whether a snapshot, which may be nil, is finished and this node's to keep.
func (a *Agent) holds(snapshot *v1alpha1.SandboxSnapshot) bool {
	return snapshot != nil && snapshot.DeletionTimestamp == nil && readiness(snapshot) == metav1.ConditionTrue &&
		snapshot.Status.Holder() == a.Node
}

// folderNames lists the folders of snapshots and of drafts.
func (a *Agent) folderNames() ([]string, error) {
	dir, err := os.Open(filepath.Join(a.StateDir, sleepwire.SnapshotsDir))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

// keepFindingStrays periodically queues the folders that get no watch event: drafts, copies of other nodes' snapshots,
// and snapshots that were deleted while no agent was running. It does not open the other folders.
func (a *Agent) keepFindingStrays(ctx context.Context) error {
	for ctx.Err() == nil {
		names, err := a.folderNames()
		if err != nil {
			slog.Error("cannot list the snapshots; will try again", "error", err)
		}
		for _, name := range names {
			if snapshot, _ := a.cachedSnapshot(ctx, name); !a.holds(snapshot) {
				a.toTidy.Add(strings.TrimSuffix(name, draftSuffix))
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(tidyInterval):
		}
	}
	return nil
}

// tidySnapshot removes what is not wanted of one snapshot's files. It returns when to look again, if ever.
func (a *Agent) tidySnapshot(ctx context.Context, uid string) (time.Duration, error) {
	folder := a.folder(uid)
	defer a.usage.measure(folder)
	cached, err := a.cachedSnapshot(ctx, uid)
	if err != nil {
		return 0, err
	}
	if a.holds(cached) {
		a.toCompress.Add(uid)
	}
	// Skip the lock when there is nothing to remove, because taking it would delay a save or a wake.
	if !exists(folder+draftSuffix) && (a.holds(cached) || !exists(folder)) {
		return 0, nil
	}
	_, end, other := a.work.try(ctx, uid)
	if other != nil {
		return tidyRetry, nil
	}
	defer end()
	return 0, errors.Join(os.RemoveAll(folder+draftSuffix), a.dropIfUnwanted(ctx, uid, cached != nil))
}

func (a *Agent) dropIfUnwanted(ctx context.Context, uid string, hasObject bool) error {
	manifest, _, err := snapshotdir.Read(a.folder(uid))
	switch {
	case unusable(err) && !hasObject:
		// A folder whose manifest cannot be read is no use to anyone, unless a later release wrote it.
		return a.drop(uid)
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
	if err := a.drop(uid); err != nil || a.Store == nil {
		return err
	}
	// Use a goroutine, so that an unreachable bucket does not delay other removals.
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
		return pod.Namespace == snapshot.Namespace && pod.Annotations[sleepwire.AnnotationRestore] == snapshot.Name &&
			pod.UID != snapshot.Status.Origin.PodUID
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
	return a.drop(string(snapshot.UID))
}

// drop removes this node's copy.
func (a *Agent) drop(uid string) error {
	a.work.cancel(compressionOf(uid))
	return os.RemoveAll(a.folder(uid))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
