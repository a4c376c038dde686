package snapshot

import (
	"cmp"
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
	"github.com/paddock-sandbox/paddock/controller/internal/store"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
)

// Mover has another node take over each snapshot whose only copy is on a cordoned node.
// It only names that node, whose agent fetches the files and then records itself as their holder.
type Mover struct {
	Store *store.Store

	retries report.Retries
}

// Register adds the mover to a manager.
func (m *Mover) Register(mgr manager.Manager) error {
	m.retries = report.NewRetries()
	// Any node that comes, goes or changes may be the destination that a snapshot waits for.
	waiting := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
		requests := m.Store.Requests(ctx, &v1alpha1.SandboxSnapshotList{}, client.MatchingFields{store.ByNode: changed.GetName()})
		for name, node := range m.Store.Nodes(ctx) {
			if node.Cordoned {
				requests = append(requests, m.Store.Requests(ctx, &v1alpha1.SandboxSnapshotList{}, client.MatchingFields{store.ByNode: name})...)
			}
		}
		return requests
	})
	return builder.ControllerManagedBy(mgr).Named("snapshot-mover").
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: report.Backoff()}).
		For(&v1alpha1.SandboxSnapshot{}).
		Watches(&corev1.Node{}, waiting, builder.WithPredicates(store.NodeStateChanged)).
		Watches(&coordinationv1.Lease{}, waiting).
		Complete(m)
}

// Reconcile keeps one snapshot's moveTo right, and the label by which a node watches it.
func (m *Mover) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var snapshot v1alpha1.SandboxSnapshot
	err := m.Store.Get(ctx, request.NamespacedName, &snapshot)
	if err == nil && !m.Store.Stale(&snapshot) && Readiness(&snapshot).Status == metav1.ConditionTrue {
		err = m.direct(ctx, &snapshot)
	}
	return m.retries.Result(request, 0, client.IgnoreNotFound(err))
}

func (m *Mover) direct(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot) error {
	status, moveTo := &snapshot.Status, ""
	if OnlyOnHolder(snapshot) && !uploading(snapshot) && m.Store.Node(ctx, status.Holder()).Cordoned {
		moveTo = destination(ctx, m.Store, snapshot)
	}
	if status.MoveTo != moveTo {
		status.MoveTo = moveTo
		if err := m.Store.SaveStatus(ctx, snapshot); err != nil {
			return err
		}
	}
	watcher := sleepwire.NodeLabel(cmp.Or(moveTo, status.Holder()))
	if snapshot.Labels[sleepwire.LabelNode] == watcher {
		return nil
	}
	metav1.SetMetaDataLabel(&snapshot.ObjectMeta, sleepwire.LabelNode, watcher)
	return m.Store.Save(ctx, snapshot)
}
