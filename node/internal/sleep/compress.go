package sleep

import (
	"context"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

const (
	// smallBytes is the size up to which a snapshot is compressed at once, since expanding it adds little to a wake.
	smallBytes = 32 << 20
	// restTime is how long a larger snapshot stays plain after its save, and any snapshot after a pod has fetched it.
	restTime = 5 * time.Minute
)

func compressionOf(uid string) string { return "compress " + uid }

// compress compresses a Ready snapshot once it has gone unused for long enough. It returns the delay before the next
// try, or 0.
func (a *Agent) compress(ctx context.Context, uid string) (time.Duration, error) {
	folder := a.folder(uid)
	// Compression only adds files at first, so it takes a separate lock and never blocks a wake. A wake cancels it.
	turn, end, err := a.work.begin(ctx, compressionOf(uid))
	if err != nil {
		return 0, err
	}
	defer end()
	manifest, _, err := snapshotdir.Read(folder)
	if unusable(err) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	files := manifest.Compressible(folder)
	if len(files) == 0 {
		return 0, nil
	}
	if wait := a.untilRested(ctx, manifest); wait > 0 {
		return wait, nil
	}
	if a.checkRoomToConvert(manifest.Size()) != nil {
		return a.rest, nil
	}
	defer a.usage.measure(folder)
	began := time.Now()
	compressed, err := snapshotdir.Compress(turn, folder, files)
	if turn.Err() != nil || unusable(err) {
		return a.rest, nil // A pod wants the snapshot, or it has been deleted.
	}
	if a.metrics.observe("compress", began, err); err != nil {
		return 0, err
	}
	return a.removePlain(turn, manifest, compressed)
}

// removePlain deletes the uncompressed files. It takes the same lock as fetch, so no pod can be given the files between
// the check and the removal.
func (a *Agent) removePlain(
	ctx context.Context, manifest snapshotdir.Manifest, compressed []snapshotdir.File,
) (time.Duration, error) {
	_, end, err := a.work.begin(ctx, manifest.UID)
	if err != nil {
		return a.rest, nil
	}
	defer end()
	if wait := a.untilRested(ctx, manifest); wait > 0 {
		return wait, nil
	}
	return 0, snapshotdir.RemovePlain(a.folder(manifest.UID), compressed)
}

// untilRested returns how much longer to keep a snapshot's uncompressed files, which are in use or likely to be soon.
func (a *Agent) untilRested(ctx context.Context, manifest snapshotdir.Manifest) time.Duration {
	var pods corev1.PodList
	restoresIt := func(pod corev1.Pod) bool {
		return pod.Namespace == manifest.Namespace && pod.Annotations[sleepwire.AnnotationRestore] == manifest.Name && awaitsRestore(&pod)
	}
	if err := a.cached.List(ctx, &pods, client.UnsafeDisableDeepCopy); err != nil || slices.ContainsFunc(pods.Items, restoresIt) {
		return a.rest
	}
	wait := a.rest - time.Since(a.usage.lastFetched(manifest.UID))
	if manifest.Size() > smallBytes {
		if info, err := os.Stat(snapshotdir.ManifestIn(a.folder(manifest.UID))); err == nil {
			wait = max(wait, a.rest-time.Since(info.ModTime()))
		}
	}
	return wait
}

// checkRoomToConvert fails if the disk has no room to compress or expand that many bytes. A small snapshot may use the
// last of the disk, because both compressing it and waking from it end by freeing space.
func (a *Agent) checkRoomToConvert(bytes int64) error {
	if bytes <= smallBytes {
		return nil
	}
	return a.Limits.lastResort().checkRoom(a.StateDir, max(a.incoming.Load(), bytes))
}
