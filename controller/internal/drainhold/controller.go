// Package drainhold makes a drain wait for the snapshots that are leaving its node.
//
// A drain waits only for pods, and a sleeping sandbox has none. So a node that has the only copy of a snapshot gets one
// idle pod, which outlasts its eviction until the copies are elsewhere or its grace period is over.
package drainhold

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

const (
	// shortestLife is the least time that a pod is kept, so that repeated sleeps and wakes do not each create one.
	shortestLife = time.Minute
	// recheck is how often to check that a pod still exists. The cache does not hold these pods, so no event reports a
	// deletion.
	recheck = time.Minute
	// drainRecheck is how soon a drain goes on once its snapshots have nowhere left to go.
	drainRecheck = 5 * time.Second
	newCopyAge   = 30 * time.Second
)

// Reconciler reconciles each Node's pod.
type Reconciler struct {
	Kube  *kubeapi.Client
	Clock clock.PassiveClock
	Pods  podspec.Settings
	// Namespace is the release's. Owner is an object of the release's there, so that uninstalling removes the pods.
	Namespace string
	Owner     metav1.OwnerReference

	retries kubestatus.Retries
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	r.retries = kubestatus.NewRetries()
	return builder.ControllerManagedBy(mgr).Named("drain-hold").
		For(&corev1.Node{}, builder.WithPredicates(kubeapi.NodeStateChanged)).
		Watches(&v1alpha1.SandboxSnapshot{}, snapshot.Holders).
		Complete(r)
}

// Reconcile gives one node its pod, or takes it away.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	wait, err := r.converge(ctx, request.Name)
	return r.retries.Result(request, wait, err)
}

func (r *Reconciler) converge(ctx context.Context, name string) (wait time.Duration, err error) {
	node := r.Kube.Node(ctx, name)
	if !node.Known {
		return 0, nil // Kubernetes removes the pods of a node that is gone.
	}
	copies, err := snapshot.OnlyCopiesOn(ctx, r.Kube, name)
	if err != nil {
		return 0, err
	}
	if !node.Lost && snapshot.AnyLeaving(ctx, r.Kube, copies) {
		return drainRecheck, r.holdForNewCopies(ctx, name, copies)
	}
	wanted := len(copies) > 0 && !node.Cordoned

	var pod corev1.Pod
	switch err := r.Kube.Live.Get(ctx, types.NamespacedName{Namespace: r.Namespace, Name: podName(name)}, &pod); {
	case apierrors.IsNotFound(err) && wanted:
		return recheck, kubestatus.Refusal("pod", r.Kube.Create(ctx, r.podFor(name)))
	case err != nil:
		return 0, client.IgnoreNotFound(err)
	case pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed:
		// The kubelet ignores a grace period that is shortened, and the pod holds nothing.
		return time.Second, client.IgnoreNotFound(r.Kube.Delete(ctx, &pod, client.Preconditions{UID: &pod.UID},
			client.GracePeriodSeconds(0)))
	case wanted:
		return recheck, nil
	}
	if left := shortestLife - r.Clock.Since(pod.CreationTimestamp.Time); left > 0 && !node.Cordoned {
		return left, nil
	}
	return 0, r.Kube.RemovePod(ctx, &pod, 0)
}

// holdForNewCopies gives a node its pod although it is cordoned, if a sandbox has just been saved there. An older copy
// gets none, so that a pod which has outlasted its grace period is not made again and again.
func (r *Reconciler) holdForNewCopies(ctx context.Context, node string, copies []v1alpha1.SandboxSnapshot) error {
	if !slices.ContainsFunc(copies, func(s v1alpha1.SandboxSnapshot) bool {
		return s.Annotations[sleepwire.AnnotationUrgent] == "" &&
			r.Clock.Since(snapshot.Readiness(&s).LastTransitionTime.Time) < newCopyAge
	}) {
		return nil
	}
	return kubestatus.Refusal("pod", client.IgnoreAlreadyExists(r.Kube.Create(ctx, r.podFor(node))))
}
