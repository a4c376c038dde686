package sleep

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

const (
	// sweeperLease names the node that last swept the store, and when. The chart's admission policy knows the name.
	sweeperLease  = "paddock-store-sweeper"
	sweepInterval = time.Hour
)

// keepStoreSwept removes the objects that a lost node left in the store.
func (a *Agent) keepStoreSwept(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(rand.N(sweepInterval / 2)):
		}
		leads, err := a.leadSweep(ctx, time.Now())
		if leads {
			err = a.sweep(ctx)
		}
		if err != nil && ctx.Err() == nil {
			slog.Error("cannot sweep the store; will try again", "error", err)
		}
	}
}

// leadSweep reports whether a sweep is due and this node is the one to do it. The write is conditional, so one wins.
func (a *Agent) leadSweep(ctx context.Context, now time.Time) (bool, error) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: sweeperLease}}
	err := a.live.Get(ctx, client.ObjectKeyFromObject(lease), lease)
	if last := lease.Spec.RenewTime; client.IgnoreNotFound(err) != nil || (last != nil && now.Sub(last.Time).Abs() < sweepInterval) {
		return false, err
	}
	lease.Spec.HolderIdentity, lease.Spec.RenewTime = &a.Node, &metav1.MicroTime{Time: now}
	if lease.UID == "" {
		err = a.cached.Create(ctx, lease)
	} else {
		err = a.cached.Update(ctx, lease)
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return false, nil
	}
	return err == nil, err
}

// sweep deletes the bucket's objects that have no SandboxSnapshot. It lists the bucket first: a SandboxSnapshot is
// created before its object, so a snapshot saved between the two lists is never deleted by mistake.
func (a *Agent) sweep(ctx context.Context) error {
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
			a.deleteFromStore(ctx, snapshotdir.Identity{Namespace: object.Namespace, UID: object.UID})
		}
	}
	return nil
}

// deleteFromStore leaves a failure to the next sweep.
func (a *Agent) deleteFromStore(ctx context.Context, id snapshotdir.Identity) {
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
