package snapshot

import (
	"cmp"
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// Mover moves each snapshot whose only copy is on a cordoned node. It only chooses the destination. That node's agent
// fetches the files and then records itself as their holder.
type Mover struct {
	Kube   *kubeapi.Client
	Events kubestatus.Events
	Clock  clock.PassiveClock

	retries kubestatus.Retries
}

// Register adds the mover to a manager.
func (m *Mover) Register(mgr manager.Manager) error {
	m.retries = kubestatus.NewRetries()
	// Any node that comes, goes or changes may be the destination that a snapshot waits for.
	waiting := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
		requests := m.Kube.Requests(ctx, &v1alpha1.SandboxSnapshotList{}, client.MatchingFields{kubeapi.ByNode: changed.GetName()})
		for name, node := range m.Kube.Nodes(ctx) {
			if node.Cordoned {
				requests = append(requests, m.Kube.Requests(ctx, &v1alpha1.SandboxSnapshotList{},
					client.MatchingFields{kubeapi.ByNode: name})...)
			}
		}
		return requests
	})
	return builder.ControllerManagedBy(mgr).Named("snapshot-mover").
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: kubestatus.Backoff()}).
		For(&v1alpha1.SandboxSnapshot{}).
		Watches(&corev1.Node{}, waiting, builder.WithPredicates(kubeapi.NodeStateChanged)).
		Watches(&coordinationv1.Lease{}, waiting).
		Complete(m)
}

// Reconcile updates one snapshot's moveTo, its Moved condition, and the label that selects which node watches it.
func (m *Mover) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var snapshot v1alpha1.SandboxSnapshot
	var wait time.Duration
	err := m.Kube.Get(ctx, request.NamespacedName, &snapshot)
	if err == nil && !m.Kube.Stale(&snapshot) && Readiness(&snapshot).Status == metav1.ConditionTrue {
		if wait, err = m.updateMove(ctx, &snapshot); err == nil {
			err = m.label(ctx, &snapshot)
		}
	}
	return m.retries.Result(request, wait, client.IgnoreNotFound(err))
}

// updateMove chooses the snapshot's destination and reports progress. It returns the time left until the move counts as
// stalled, or zero.
func (m *Mover) updateMove(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot) (wait time.Duration, err error) {
	status, before := &snapshot.Status, snapshot.Status.DeepCopy()
	mustLeave, moveTo := OnlyOnHolder(snapshot) && m.Kube.Node(ctx, status.Holder()).Cordoned, ""
	if mustLeave && !uploading(snapshot) {
		moveTo = destination(ctx, m.Kube, snapshot)
	}
	// Restart the stall timer when the destination changes.
	if !mustLeave || moveTo != status.MoveTo {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionMoved)
	}
	var problem *kubestatus.Problem
	if status.MoveTo = moveTo; mustLeave {
		wait, problem = setMoved(snapshot, m.Clock.Now())
	}
	if equality.Semantic.DeepEqual(before, status) {
		return wait, nil
	}
	if err := m.Kube.SaveStatus(ctx, snapshot); err != nil {
		return 0, err
	}
	if problem != nil {
		m.warn(ctx, snapshot, problem)
	}
	return wait, nil
}

// warn records an Event on the snapshot, and on the sleeping Sandbox that owns it, since that is where its user looks.
func (m *Mover) warn(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot, problem *kubestatus.Problem) {
	m.Events.Warn(snapshot, problem)
	var sandbox agents.Sandbox
	if owner := ownership.Sandbox(snapshot); owner != nil &&
		m.Kube.Get(ctx, kubeapi.KeyInNamespace(snapshot, owner.Name), &sandbox) == nil && sandbox.UID == owner.UID {
		m.Events.WarnOf(&sandbox, snapshot, problem)
	}
}

func (m *Mover) label(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot) error {
	watcher := sleepwire.NodeLabel(cmp.Or(snapshot.Status.MoveTo, snapshot.Status.Holder()))
	if snapshot.Labels[sleepwire.LabelNode] == watcher {
		return nil
	}
	metav1.SetMetaDataLabel(&snapshot.ObjectMeta, sleepwire.LabelNode, watcher)
	return m.Kube.Save(ctx, snapshot)
}
