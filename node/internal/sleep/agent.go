// Package sleep saves this node's sandboxes when the controller asks, and lets the right pods start from the result.
//
// Every step can be repeated, and the API server decides each race, so the agent may be killed at any moment.
package sleep

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/bucket"
	"github.com/paddock-sandbox/paddock/node/internal/runsc"
	"github.com/paddock-sandbox/paddock/node/internal/saved"
)

// Agent does the node's part of sleep, snapshots and forks.
type Agent struct {
	Node     string
	StateDir string
	Runtime  *runsc.Runtime
	// Store is nil if snapshots stay on the node.
	Store  *bucket.Bucket
	Limits Limits

	cached  client.Client
	live    client.Reader
	metrics metrics
	work    work
	untidy  chan struct{}
	// prepared holds, by pod UID, the manifest of a snapshot that has been checked for that pod.
	prepared sync.Map
	// verified holds the same by snapshot UID, for a moment.
	verified *cache.Expiring
}

// Register adds the agent to a manager whose cache holds only this node's pods and snapshots.
func (a *Agent) Register(mgr manager.Manager, registry prometheus.Registerer) error {
	a.cached, a.live, a.untidy = mgr.GetClient(), mgr.GetAPIReader(), make(chan struct{}, 1)
	a.metrics, a.verified = newMetrics(registry, a), cache.NewExpiring()
	for _, dir := range []string{sleepwire.PodsDir, sleepwire.SnapshotsDir} {
		if err := os.MkdirAll(filepath.Join(a.StateDir, dir), 0o700); err != nil {
			return err
		}
	}
	tidyAfterDelete := builder.WithPredicates(predicate.Funcs{DeleteFunc: func(e event.DeleteEvent) bool {
		a.work.cancel(string(e.Object.GetUID()))
		a.work.cancel(uploadOf(string(e.Object.GetUID())))
		a.prepared.Delete(e.Object.GetUID())
		a.tidySoon()
		return false
	}})
	named := func(name string, workers int) *builder.Builder {
		backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 15*time.Second)
		return builder.ControllerManagedBy(mgr).Named(name).WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: backoff})
	}
	// A user's snapshot can have the annotation, but never this origin.
	urgent := builder.WithPredicates(predicate.NewPredicateFuncs(func(snapshot client.Object) bool {
		return snapshot.GetAnnotations()[sleepwire.AnnotationUrgent] != "" && snapshot.(*v1alpha1.SandboxSnapshot).Status.Origin.Sleep
	}))
	errs := []error{
		named("save-urgent", 16).For(&v1alpha1.SandboxSnapshot{}, urgent).Complete(reconcile.Func(a.save)),
		named("save", 4).For(&v1alpha1.SandboxSnapshot{}, tidyAfterDelete).Complete(reconcile.Func(a.save)),
		named("restore", 16).For(&corev1.Pod{}, tidyAfterDelete).Complete(reconcile.Func(a.restore)),
		mgr.Add(manager.RunnableFunc(a.keepTidy)),
	}
	if a.Store != nil {
		errs = append(errs, named("upload", 1).For(&v1alpha1.SandboxSnapshot{}).Complete(reconcile.Func(a.upload)), mgr.Add(manager.RunnableFunc(a.keepStoreTidy)))
	}
	return errors.Join(errs...)
}

func identityOf(snapshot *v1alpha1.SandboxSnapshot) saved.Identity {
	return saved.Identity{Namespace: snapshot.Namespace, Name: snapshot.Name, UID: string(snapshot.UID)}
}

// folder is where a whole snapshot is. It gets there by a rename from its draft.
func (a *Agent) folder(uid string) string {
	return filepath.Join(a.StateDir, sleepwire.SnapshotsDir, uid)
}

const draftSuffix = ".draft"

func readiness(snapshot *v1alpha1.SandboxSnapshot) metav1.ConditionStatus {
	if ready := meta.FindStatusCondition(snapshot.Status.Conditions, api.ConditionReady); ready != nil {
		return ready.Status
	}
	return ""
}

func setCondition(snapshot *v1alpha1.SandboxSnapshot, kind string, status metav1.ConditionStatus, reason, message string) (changed bool) {
	return meta.SetStatusCondition(&snapshot.Status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: clip(message), ObservedGeneration: snapshot.Generation,
	})
}

// clip shortens a message, which may quote what a sandbox chose.
func clip(message string) string { return strings.ToValidUTF8(message[:min(len(message), 700)], "") }
