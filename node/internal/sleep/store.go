package sleep

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/node/internal/saved"
)

const uploadRetry = 30 * time.Second

// upload copies one of this node's snapshots to the store.
func (a *Agent) upload(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var snapshot v1alpha1.SandboxSnapshot
	if err := a.cached.Get(ctx, request.NamespacedName, &snapshot); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if snapshot.Status.Origin.NodeName != a.Node || readiness(&snapshot) != metav1.ConditionTrue || snapshot.Status.UsedBy != "" ||
		meta.IsStatusConditionTrue(snapshot.Status.Conditions, v1alpha1.ConditionStored) {
		return reconcile.Result{}, nil
	}
	// It only reads, so it has a turn of its own and holds up no wake.
	turn, end, err := a.work.begin(ctx, uploadOf(string(snapshot.UID)))
	if err != nil {
		return reconcile.Result{}, err
	}
	defer a.tidySoon()
	defer end()
	began := time.Now()
	err = a.Store.Put(turn, identityOf(&snapshot), a.folder(string(snapshot.UID)))
	if turn.Err() != nil {
		return reconcile.Result{RequeueAfter: uploadRetry}, nil
	}
	a.metrics.observe("upload", began, err)
	status, reason, message, result := metav1.ConditionTrue, v1alpha1.ReasonUploaded, "", reconcile.Result{}
	if err != nil {
		status, reason, message, result.RequeueAfter = metav1.ConditionFalse, v1alpha1.ReasonUploadFailed, err.Error(), uploadRetry
	}
	return result, client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var live v1alpha1.SandboxSnapshot
		if err := a.live.Get(ctx, request.NamespacedName, &live); err != nil || live.UID != snapshot.UID {
			return err
		}
		// Each write brings another try at once, so a failure is written once.
		if stored := meta.FindStatusCondition(live.Status.Conditions, v1alpha1.ConditionStored); stored != nil && stored.Reason == reason {
			return nil
		}
		setCondition(&live, v1alpha1.ConditionStored, status, reason, message)
		return a.cached.Status().Update(ctx, &live)
	}))
}

func uploadOf(uid string) string { return "upload " + uid }

// fetch returns the manifest of a sound copy on this node, which it gets from the store if it must.
func (a *Agent) fetch(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot) (saved.Manifest, error) {
	id, folder := identityOf(snapshot), a.folder(string(snapshot.UID))
	ctx, end, other := a.work.try(ctx, id.UID)
	if other != nil {
		return saved.Manifest{}, errBusy
	}
	defer end()
	// Forks that start together share one reading.
	if recent, ok := a.verified.Get(id.UID); ok {
		return recent.(saved.Manifest), nil
	}
	manifest, err := saved.Verify(ctx, folder, id, snapshot.Status.Digest)
	if unusable(err) && a.Store != nil {
		began, local := time.Now(), err
		manifest, err = a.download(ctx, id, snapshot.Status.Digest, snapshot.Status.SizeBytes)
		if a.metrics.observe("download", began, err); errors.Is(err, fs.ErrNotExist) {
			err = local
		}
	}
	switch {
	case err == nil && !snapshot.Status.Origin.Sleep:
		a.verified.Set(id.UID, manifest, 5*time.Second)
	case errors.Is(err, fs.ErrNotExist):
		return manifest, refusal("The snapshot's files are gone.")
	case unusable(err):
		return manifest, refusal(fmt.Sprintf("The snapshot is corrupt: %v.", err))
	}
	return manifest, err
}

func unusable(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, saved.ErrCorrupt)
}

func (a *Agent) download(ctx context.Context, id saved.Identity, digest string, size int64) (manifest saved.Manifest, err error) {
	folder := a.folder(id.UID)
	draft := folder + draftSuffix
	defer os.RemoveAll(draft)
	if err := errors.Join(os.RemoveAll(draft), a.Limits.checkRoom(filepath.Dir(draft), size)); err != nil {
		return manifest, err
	}
	if err := a.Store.Get(ctx, id, draft, size+1<<20); err != nil {
		return manifest, err
	}
	if manifest, err = saved.Verify(ctx, draft, id, digest); err != nil {
		return manifest, err
	}
	return manifest, errors.Join(os.RemoveAll(folder), os.Rename(draft, folder))
}
