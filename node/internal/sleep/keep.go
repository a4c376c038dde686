package sleep

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/node/internal/runsc"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// keep reconciles a Ready snapshot. It takes over one that is moving to this node, and fills in missing status fields.
func (a *Agent) keep(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var snapshot v1alpha1.SandboxSnapshot
	err := a.cached.Get(ctx, request.NamespacedName, &snapshot)
	switch status := &snapshot.Status; {
	case err != nil || readiness(&snapshot) != metav1.ConditionTrue:
	case status.MoveTo == a.Node:
		err = a.takeOver(ctx, &snapshot)
	case status.Holder() == a.Node && status.Origin.Contents.HasMemory() && status.Runtime.Runsc == "":
		err = a.describe(ctx, &snapshot)
	}
	if errors.Is(err, errBusy) || apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: turnRetry}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// takeOver makes this node the snapshot's holder. The previous holder then deletes its copy, so ours is synced to disk
// first.
func (a *Agent) takeOver(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot) error {
	_, err := a.fetch(ctx, snapshot, snapshotdir.Whole, "")
	if _, hasFiles := errors.AsType[filesOnly](err); err != nil && !hasFiles {
		return err
	}
	if err := snapshotdir.Sync(a.folder(string(snapshot.UID))); err != nil {
		return err
	}
	snapshot.Status.NodeName, snapshot.Status.MoveTo = a.Node, ""
	return a.cached.Status().Update(ctx, snapshot)
}

// describe fills in the image and the runtime of a snapshot whose status lacks them, as those of format 1 may.
func (a *Agent) describe(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot) error {
	status := &snapshot.Status
	manifest, digest, err := snapshotdir.Read(a.folder(string(snapshot.UID)))
	if unusable(err) || (err == nil && digest != status.Digest) {
		return nil // A wake reports the damage.
	} else if err != nil {
		return err
	}
	status.Image, status.Runtime = manifest.ImageID, v1alpha1.RestoreRuntime{Runsc: manifest.Runsc, CPU: manifest.CPU}
	if status.Runtime.CPU == "" && status.Origin.NodeName == a.Node {
		status.Runtime.CPU = runsc.CPU()
	}
	return a.cached.Status().Update(ctx, snapshot)
}
