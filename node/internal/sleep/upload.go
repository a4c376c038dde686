package sleep

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

const uploadRetry = 30 * time.Second

// upload copies one of this node's snapshots to the store.
func (a *Agent) upload(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var snapshot v1alpha1.SandboxSnapshot
	if err := a.cached.Get(ctx, request.NamespacedName, &snapshot); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if snapshot.Status.Holder() != a.Node || readiness(&snapshot) != metav1.ConditionTrue || snapshot.Status.UsedBy != "" ||
		meta.IsStatusConditionTrue(snapshot.Status.Conditions, v1alpha1.ConditionStored) {
		return reconcile.Result{}, nil
	}
	// An upload only reads the files, so it takes a separate lock and never blocks a wake.
	turn, end, err := a.work.begin(ctx, uploadOf(string(snapshot.UID)))
	if err != nil {
		return reconcile.Result{}, err
	}
	defer a.toTidy.Add(string(snapshot.UID))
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
		if err := a.live.Get(ctx, request.NamespacedName, &live); err != nil || live.UID != snapshot.UID ||
			live.Status.Holder() != a.Node {
			return err
		}
		// Write a failure only once, because each status write triggers an immediate retry.
		if stored := meta.FindStatusCondition(live.Status.Conditions, v1alpha1.ConditionStored); stored != nil &&
			stored.Reason == reason {
			return nil
		}
		setCondition(&live, v1alpha1.ConditionStored, status, reason, message)
		return a.cached.Status().Update(ctx, &live)
	}))
}

func uploadOf(uid string) string { return "upload " + uid }
