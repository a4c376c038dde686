// Package snapshot asks nodes to save sandboxes, and decides what may start from a snapshot.
package snapshot

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
)

// readyTimeout is how long a new snapshot waits for a sandbox that is starting or waking to become Ready.
const readyTimeout = time.Minute

// Reconciler reconciles the SandboxSnapshots that users create. Package sandbox handles those of sleeping sandboxes.
type Reconciler struct {
	Kube     *kubeapi.Client
	Clock    clock.PassiveClock
	Pods     podspec.Settings
	Policies *policy.Reconciler

	retries kubestatus.Retries
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	r.retries = kubestatus.NewRetries()
	return builder.ControllerManagedBy(mgr).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: kubestatus.Backoff()}).
		For(&v1alpha1.SandboxSnapshot{}).
		Complete(r)
}

// Reconcile asks a node to save one snapshot, or marks the snapshot as failed with the reason.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var snapshot v1alpha1.SandboxSnapshot
	if err := r.Kube.Get(ctx, request.NamespacedName, &snapshot); err != nil || r.Kube.Stale(&snapshot) {
		return r.retries.Result(request, 0, client.IgnoreNotFound(err))
	}
	if owner := ownership.Sandbox(&snapshot); owner != nil && snapshot.Name == sleepPrefix+string(owner.UID) {
		return r.retries.Result(request, 0, nil)
	}
	var err error
	switch ready := Readiness(&snapshot); ready.Status {
	case "":
		err = r.begin(ctx, &snapshot)
	case metav1.ConditionUnknown:
		if left := ready.LastTransitionTime.Add(lifecycle.SavePatience).Sub(r.Clock.Now()); left > 0 {
			return r.retries.Result(request, left, nil)
		}
		err = kubestatus.Problemf(api.ReasonSaveFailed, "%s", Unanswered(&snapshot))
	}
	if problem := kubestatus.AsProblem(err); problem != nil &&
		(!problem.Transient || r.Clock.Since(snapshot.CreationTimestamp.Time) > readyTimeout) {
		conditions := kubestatus.Conditions{List: &snapshot.Status.Conditions, Generation: snapshot.Generation, Now: r.Clock.Now()}
		conditions.NotReady(problem.Reason, problem.Message)
		err = r.Kube.SaveStatus(ctx, &snapshot)
	}
	return r.retries.Result(request, 0, client.IgnoreNotFound(err))
}

func (r *Reconciler) begin(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot) error {
	sandbox, err := r.sandbox(ctx, snapshot, snapshot.Spec.SandboxName)
	if err == nil && ownership.AliasOf(sandbox) != "" {
		sandbox, err = r.sandbox(ctx, snapshot, ownership.AliasOf(sandbox))
	}
	if err != nil {
		return err
	}
	if why := r.refusal(sandbox); why != "" {
		return kubestatus.Problemf(api.ReasonRefused, "%s", why)
	}
	pods, err := r.Kube.PodsOf(ctx, sandbox)
	if err != nil {
		return err
	}
	// The Sandbox was read live, so its cached pod can be behind it, and may not even have a node yet.
	if len(pods) != 1 || !podstate.Ready(&pods[0]) || !meta.IsStatusConditionTrue(sandbox.Status.Conditions, api.ConditionReady) {
		return kubestatus.Transientf(api.ReasonRefused,
			"Sandbox %q is not Ready. Wait until it is, and create another snapshot. "+
				"To see what it waits for, run `paddock why -n %s %[1]s`.", sandbox.Name, sandbox.Namespace)
	}
	rules, err := r.Policies.LifecycleOf(ctx, sandbox)
	if err != nil {
		return err
	}
	// suspendMode Volumes applies only to sleep. A snapshot that a user asks for saves at least the files.
	if rules.SuspendMode == v1alpha1.SuspendVolumes {
		rules.SuspendMode = v1alpha1.SuspendFiles
	}
	pod := &pods[0]
	level, why := AbilityOf(r.Pods, sandbox, pod, r.Kube.Node(ctx, pod.Spec.NodeName)).Level(rules.SuspendMode)
	if level == lifecycle.LevelNone {
		return kubestatus.Problemf(api.ReasonRefused, "%s", why)
	}
	return Request(ctx, r.Kube, snapshot, Order{Sandbox: sandbox, Pod: pod, Level: level, Fork: blueprint.ForkSource(sandbox)},
		r.Clock.Now())
}

// sandbox reads a Sandbox from the API server, because a refusal based on a stale cache would be final.
func (r *Reconciler) sandbox(ctx context.Context, object client.Object, name string) (*agents.Sandbox, error) {
	var sandbox agents.Sandbox
	err := r.Kube.Live.Get(ctx, kubeapi.KeyInNamespace(object, name), &sandbox)
	if apierrors.IsNotFound(err) {
		return nil, kubestatus.Problemf(api.ReasonRefused,
			"There is no Sandbox %q in this namespace. For a claim, name its status.sandbox.name. "+
				"`paddock snapshot -n %s %[1]s` takes a claim's name too.", name, object.GetNamespace())
	}
	return &sandbox, err
}

func (r *Reconciler) refusal(sandbox *agents.Sandbox) string {
	switch {
	case len(sandbox.Spec.VolumeClaimTemplates) > 0 ||
		slices.ContainsFunc(sandbox.Spec.PodTemplate.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && !v.PersistentVolumeClaim.ReadOnly
		}):
		return fmt.Sprintf("Sandbox %q can write to a PersistentVolumeClaim, which its forks could neither share nor copy. "+
			"Mount the volume read-only, or use an emptyDir.", sandbox.Name)
	case ownership.Pool(sandbox) != nil:
		return fmt.Sprintf("Sandbox %q is a warm pool's spare. Claim one first.", sandbox.Name)
	case meta.IsStatusConditionTrue(sandbox.Status.Conditions, api.ConditionQuarantined):
		return fmt.Sprintf("Sandbox %q is quarantined. An operator has to release it first.", sandbox.Name)
	case sandbox.Spec.Suspended():
		return fmt.Sprintf("Sandbox %q is suspended, so it is not running. Resume it first.", sandbox.Name)
	case meta.IsStatusConditionTrue(sandbox.Status.Conditions, api.ConditionAsleep):
		return fmt.Sprintf("Sandbox %q is asleep, so it is not running. Wake it first, with any request through the router.",
			sandbox.Name)
	}
	return ""
}
