package sleep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/node/internal/peer"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// fetch makes sure that this node has a verified copy of a snapshot, and returns its manifest. pod names the pod to
// restore, or is empty when the snapshot is moving to this node. For a pod, the files stay uncompressed until the
// restore ends. If only the memory is damaged, fetch gets the file archives and returns a filesOnly error.
func (a *Agent) fetch(
	ctx context.Context, snapshot *v1alpha1.SandboxSnapshot, part snapshotdir.Part, pod string,
) (snapshotdir.Manifest, error) {
	wanted := peer.Request{Identity: identityOf(snapshot), Part: part, Pod: pod}
	if pod != "" {
		a.work.cancel(compressionOf(wanted.UID))
	}
	ctx, end, other := a.work.try(ctx, wanted.UID)
	if other != nil {
		return snapshotdir.Manifest{}, errBusy
	}
	defer end()
	defer a.noteFetch(wanted)
	if recent, ok := a.stillVerified(wanted.Identity, snapshot.Status.Digest, part); ok && pod != "" {
		return recent, nil
	}
	manifest, err := a.findCopy(ctx, snapshot, wanted)
	if err == nil && pod != "" {
		a.noteVerified(manifest, snapshot.Status.Digest, part)
	}
	if !unusable(err) {
		return manifest, err
	}
	// The snapshot may have moved during the fetch, and the old holder then deletes its copy. Retry if it has changed.
	var now v1alpha1.SandboxSnapshot
	if err := a.live.Get(ctx, client.ObjectKeyFromObject(snapshot), &now); client.IgnoreNotFound(err) != nil {
		return manifest, err
	} else if err == nil && now.ResourceVersion != snapshot.ResourceVersion {
		return manifest, errBusy
	}
	if part == snapshotdir.Whole && snapshot.Status.Origin.Contents == v1alpha1.ContentsMemoryAndFiles {
		damage := describeDamage(err)
		wanted.Part = snapshotdir.Archives
		if manifest, err = a.findCopy(ctx, snapshot, wanted); err == nil {
			return manifest, filesOnly(damage)
		} else if !unusable(err) {
			return manifest, err
		}
	}
	return manifest, refusal(describeDamage(err))
}

// noteFetch accounts for the files that a fetch has added, and has them compressed later.
func (a *Agent) noteFetch(wanted peer.Request) {
	a.usage.measure(a.folder(wanted.UID))
	if wanted.Pod != "" {
		a.usage.noteFetched(wanted.UID)
		a.toCompress.AddAfter(wanted.UID, a.rest)
	}
}

// unusable reports whether err means that a copy is missing or corrupt, so that a retry cannot help.
func unusable(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, snapshotdir.ErrCorrupt)
}

func describeDamage(err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return "The snapshot's files are gone."
	}
	return fmt.Sprintf("The snapshot is corrupt: %s.", strings.Replace(err.Error(), snapshotdir.ErrCorrupt.Error()+": ", "", 1))
}

// findCopy tries this node's disk, then the node that holds the snapshot, then the bucket. It reports the snapshot as
// missing or corrupt only if all of them do. Any other failure is worth a retry.
func (a *Agent) findCopy(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot, wanted peer.Request) (snapshotdir.Manifest, error) {
	status, maxBytes := &snapshot.Status, snapshot.Status.SizeBytes+1<<20
	manifest, err := a.checkOwnCopy(ctx, wanted, status.Digest)
	failures := []error{err}
	if err != nil && status.Holder() != a.Node {
		manifest, err = a.copyIn(ctx, "copy", snapshot, wanted, func(dir string) error {
			return a.getFromNode(ctx, status.Holder(), wanted, dir, maxBytes)
		})
		failures = append(failures, err)
	}
	if err != nil && a.Store != nil {
		manifest, err = a.copyIn(ctx, "download", snapshot, wanted, func(dir string) error {
			return a.Store.Get(ctx, wanted.Identity, dir, maxBytes)
		})
		failures = append(failures, err)
	} else if err != nil && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStored) {
		failures = append(failures, errors.New("it is in a store that the release no longer has; set node.snapshots.store again"))
	}
	if err == nil {
		return manifest, nil
	}
	var transient []string
	var damage error
	for _, failure := range failures {
		if !unusable(failure) {
			transient = append(transient, failure.Error())
		} else if errors.Is(failure, snapshotdir.ErrCorrupt) {
			damage = cmp.Or(damage, failure)
		}
	}
	if len(transient) > 0 {
		return manifest, errors.New(strings.Join(transient, "; "))
	}
	return manifest, cmp.Or(damage, fs.ErrNotExist)
}

func (a *Agent) checkOwnCopy(ctx context.Context, wanted peer.Request, digest string) (snapshotdir.Manifest, error) {
	if wanted.Pod == "" {
		return snapshotdir.Verify(ctx, a.folder(wanted.UID), wanted.Identity, digest, wanted.Part)
	}
	var reserved int64
	defer func() { a.incoming.Add(-reserved) }()
	return snapshotdir.Expand(ctx, a.folder(wanted.UID), wanted.Identity, digest, wanted.Part, func(bytes int64) error {
		// Expansions that run together must not count on the same free space.
		a.incoming.Add(bytes - reserved)
		reserved = bytes
		return a.checkRoomToConvert(bytes)
	})
}

func (a *Agent) getFromNode(ctx context.Context, node string, wanted peer.Request, dir string, maxBytes int64) (err error) {
	holder := peer.Holder{Node: node}
	if holder.Credentials, err = a.advert.Credentials(); err != nil {
		return err
	}
	if holder.Address, err = a.advert.AddressOf(ctx, node); err == nil {
		err = holder.Get(ctx, wanted, dir, maxBytes)
	}
	if err != nil {
		return fmt.Errorf("on node %q: %w", node, err)
	}
	return nil
}

// copyIn has get write a copy into a draft folder, verifies it, and then replaces this node's copy with it.
func (a *Agent) copyIn(
	ctx context.Context, operation string, snapshot *v1alpha1.SandboxSnapshot, wanted peer.Request, get func(dir string) error,
) (manifest snapshotdir.Manifest, err error) {
	began, folder := time.Now(), a.folder(wanted.UID)
	draft := folder + draftSuffix
	defer os.RemoveAll(draft)
	defer func() { a.metrics.observe(operation, began, err) }()
	// Copies that run together must not count on the same free space.
	incoming := a.incoming.Add(snapshot.Status.SizeBytes)
	defer a.incoming.Add(-snapshot.Status.SizeBytes)
	if err := errors.Join(os.RemoveAll(draft), a.Limits.lastResort().checkRoom(filepath.Dir(draft), incoming)); err != nil {
		return manifest, err
	}
	if err := get(draft); err != nil {
		return manifest, err
	}
	if manifest, err = snapshotdir.Verify(ctx, draft, wanted.Identity, snapshot.Status.Digest, wanted.Part); err != nil {
		return manifest, err
	}
	return manifest, errors.Join(os.RemoveAll(folder), os.Rename(draft, folder))
}
