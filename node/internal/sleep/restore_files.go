package sleep

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/clients/saveclient"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// deliveryTimeout limits one try at giving a guest its files. The next try starts over.
const deliveryTimeout = 30 * time.Minute

// restoreFiles gives a waiting guest its folders, and lets it start. It returns when to look again, if ever.
func (a *Agent) restoreFiles(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	if pod.DeletionTimestamp != nil {
		return 0, a.answerInterrupted(ctx, pod)
	}
	snapshot, manifest, err := a.prepare(ctx, pod, snapshotdir.Archives)
	if snapshot == nil {
		return 0, err
	}
	guest, err := a.guestOf(pod)
	if err != nil {
		return 0, err
	}
	timed, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	if err = a.deliver(timed, guest, manifest, pod); err == nil {
		err = guest.Post(timed, guestwire.StartPath)
	}
	switch _, refused := errors.AsType[*saveclient.Refusal](err); {
	case err == nil:
		return 0, a.answer(ctx, pod, corev1.ConditionTrue, api.ReasonRestored, "")
	case refused || errors.Is(err, os.ErrNotExist):
		a.prepared.Delete(pod.UID)
		return 0, err
	case time.Since(mainContainer(pod).State.Running.StartedAt.Time) < reachPatience:
		return 100 * time.Millisecond, nil // The guest may not be listening yet.
	default:
		return 0, unreachable(err)
	}
}

// sourceOf returns the name of the archive for one of a pod's folders, or "". If the template has changed since the
// save, a folder that is new takes over from the one that was at its path and has gone.
func sourceOf(manifest snapshotdir.Manifest, pod *corev1.Pod, key string) (name string) {
	path, keys := keptPaths(pod)[key], keptFolders(pod)
	for _, file := range manifest.FilesOf(snapshotdir.Archives) {
		switch savedKey, _ := sleepwire.ArchiveKey(file.Name); {
		case savedKey == key:
			return file.Name
		case path != "" && manifest.Paths[savedKey] == path && !slices.Contains(keys, savedKey):
			name = file.Name
		}
	}
	return name
}

// deliver sends the archives of the folders that the pod keeps. A snapshot with memory has others too.
func (a *Agent) deliver(ctx context.Context, guest saveclient.Guest, manifest snapshotdir.Manifest, pod *corev1.Pod) error {
	for _, key := range keptFolders(pod) {
		name := sourceOf(manifest, pod, key)
		if name == "" {
			continue
		}
		archive, err := os.Open(filepath.Join(a.folder(manifest.UID), name))
		if err != nil {
			return err
		}
		query := url.Values{guestwire.KeyParam: {key}, guestwire.SubPathParam: subPathsIn(pod, key)}
		answer, err := guest.Call(ctx, http.MethodPut, guestwire.KeptPath, query, archive) // It closes the archive.
		if refused, ok := errors.AsType[*saveclient.Refusal](err); ok && refused.Status == http.StatusConflict {
			return nil // An earlier try has started the guest, and only the answer was lost.
		} else if err != nil {
			return fmt.Errorf("folder %s: %w", key, err)
		}
		_ = answer.Close()
	}
	return nil
}
