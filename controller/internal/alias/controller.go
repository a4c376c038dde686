// Package alias serves early SDKs, which wait on and route to a Sandbox named
// after their claim. A warm claim that names a template gets a podless Sandbox of
// that name, which mirrors the real one.
package alias

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// annotationFollowed is the last generation of an alias that the controller made itself.
const annotationFollowed = api.PaddockPrefix + "followed-generation"

// Reconciler keeps one claim's alias at a time.
type Reconciler struct {
	Kube   *kubeapi.Client
	Events kubestatus.Events

	retries kubestatus.Retries
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	r.retries = kubestatus.NewRetries()
	return builder.ControllerManagedBy(mgr).Named("alias").
		WithOptions(controller.Options{MaxConcurrentReconciles: 16, RateLimiter: kubestatus.Backoff()}).
		For(&extensions.SandboxClaim{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(claim client.Object) bool {
			return claim.(*extensions.SandboxClaim).Status.Sandbox.LegacyName != ""
		}))).
		Watches(&agents.Sandbox{}, kubeapi.Owner(ownership.Claim)).
		Complete(r)
}

// Reconcile creates, updates or removes the alias of the claim that request names.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var claim extensions.SandboxClaim
	err := r.Kube.Get(ctx, request.NamespacedName, &claim, client.UnsafeDisableDeepCopy)
	// LegacyName outlasts the template reference, which a v1beta1 client's update drops.
	if claimed := claim.Status.Sandbox; err == nil && claim.DeletionTimestamp == nil && claimed.LegacyName != "" &&
		claimed.Name != claim.Name {
		err = r.sync(ctx, &claim)
	}
	return r.retries.Result(request, 0, client.IgnoreNotFound(err))
}

func (r *Reconciler) sync(ctx context.Context, claim *extensions.SandboxClaim) error {
	var alias, target *agents.Sandbox
	for _, sandbox := range r.Kube.SandboxesOf(claim) {
		if sandbox.Name == claim.Status.Sandbox.Name {
			target = sandbox.DeepCopy()
		} else if ownership.AliasOf(sandbox) != "" {
			alias = sandbox.DeepCopy()
		}
	}
	switch {
	case target == nil && alias != nil:
		return r.Kube.Remove(ctx, alias)
	case target == nil, alias == nil && !meta.IsStatusConditionTrue(claim.Status.Conditions, api.ConditionReady):
		return nil
	case alias == nil:
		var err error
		if alias, err = r.create(ctx, claim, target); alias == nil {
			return err
		}
	case r.Kube.Stale(alias) || r.Kube.Stale(target):
		return nil
	}
	if err := r.shareLifecycle(ctx, alias, target); err != nil {
		return err
	}
	return r.mirror(ctx, alias, target)
}

// create returns no alias and no error if the alias exists and the cache is only behind.
func (r *Reconciler) create(ctx context.Context, claim *extensions.SandboxClaim, target *agents.Sandbox) (*agents.Sandbox, error) {
	alias := &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{
		Namespace:       claim.Namespace,
		Name:            claim.Name,
		Annotations:     map[string]string{api.AnnotationAliasOf: target.Name, api.AnnotationPodName: target.Annotations[api.AnnotationPodName]},
		OwnerReferences: []metav1.OwnerReference{blueprint.OwnedBy(claim)},
	}}
	alias.Spec.PodTemplate.Spec.Containers = []corev1.Container{}
	copyLifecycle(&alias.Spec, &target.Spec)
	err := r.Kube.Create(ctx, alias)
	if err == nil {
		return alias, nil
	}
	if apierrors.IsAlreadyExists(err) {
		if err = r.Kube.Live.Get(ctx, client.ObjectKeyFromObject(alias), alias); err == nil && !metav1.IsControlledBy(alias, claim) {
			err = kubestatus.Transientf(api.ReasonNameTaken,
				"A Sandbox named %q exists and is not this claim's. "+
					"Clients must use status.sandbox.name, or give the claim another name.", claim.Name)
		} else if apierrors.IsNotFound(err) {
			return r.create(ctx, claim, target)
		}
	}
	err = kubestatus.Refusal("Sandbox", err)
	if problem := kubestatus.AsProblem(err); problem != nil {
		r.Events.Warn(claim, problem)
	}
	return nil, err
}

// shareLifecycle passes on a suspension or expiry that a client wrote to the alias, believing it to be its
// sandbox. Otherwise the alias follows the sandbox, so that the client's next edit undoes nothing.
func (r *Reconciler) shareLifecycle(ctx context.Context, alias, target *agents.Sandbox) error {
	followed := alias.Spec
	copyLifecycle(&followed, &target.Spec)
	switch {
	case equality.Semantic.DeepEqual(followed, alias.Spec):
		return nil
	case editedByClient(alias):
		return r.Kube.Edit(ctx, target, func() { copyLifecycle(&target.Spec, &alias.Spec) })
	default:
		return r.Kube.Edit(ctx, alias, func() {
			alias.Spec = followed
			metav1.SetMetaDataAnnotation(&alias.ObjectMeta, annotationFollowed, strconv.FormatInt(alias.Generation+1, 10))
		})
	}
}

func editedByClient(alias *agents.Sandbox) bool {
	mirrored := meta.FindStatusCondition(alias.Status.Conditions, api.ConditionReady)
	return alias.Generation > 1 && alias.Annotations[annotationFollowed] != strconv.FormatInt(alias.Generation, 10) &&
		(mirrored == nil || mirrored.ObservedGeneration != alias.Generation)
}

func copyLifecycle(to, from *agents.SandboxSpec) {
	to.Replicas, to.OperatingMode = from.Replicas, from.OperatingMode
	to.ShutdownTime, to.ShutdownPolicy = from.ShutdownTime, from.ShutdownPolicy
}

func (r *Reconciler) mirror(ctx context.Context, alias, target *agents.Sandbox) error {
	status := *target.Status.DeepCopy()
	for i := range status.Conditions {
		status.Conditions[i].ObservedGeneration = alias.Generation
	}
	if equality.Semantic.DeepEqual(status, alias.Status) {
		return nil
	}
	alias.Status = status
	return r.Kube.SaveStatus(ctx, alias)
}
