// Package scaledown asks autoscalers to spare the nodes that hold the only copy of a snapshot.
// Such a node may run no sandbox pod, so it would look empty to them.
package scaledown

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
)

// Reconciler reconciles the annotations of Nodes.
type Reconciler struct {
	Kube *kubeapi.Client

	retries kubestatus.Retries
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	r.retries = kubestatus.NewRetries()
	return builder.ControllerManagedBy(mgr).Named("scale-down").
		For(&corev1.Node{}, builder.WithPredicates(predicate.AnnotationChangedPredicate{})).
		Watches(&v1alpha1.SandboxSnapshot{}, snapshot.Holders).
		Complete(r)
}

// Reconcile marks or unmarks one node.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var node corev1.Node
	if err := r.Kube.Get(ctx, request.NamespacedName, &node); err != nil {
		return r.retries.Result(request, 0, client.IgnoreNotFound(err))
	}
	copies, err := snapshot.OnlyCopiesOn(ctx, r.Kube, node.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	needed := len(copies) > 0
	switch _, marked := node.Annotations[api.AnnotationHoldsOnlyCopies]; {
	case needed && !marked:
		err = r.annotate(ctx, &node, marks(node.Annotations))
	case marked && !needed:
		err = r.annotate(ctx, &node, removals(node.Annotations))
	}
	return r.retries.Result(request, 0, client.IgnoreNotFound(err))
}

// marks records which annotations it adds, so that an operator's own are never removed.
func marks(annotations map[string]string) map[string]*string {
	changes := map[string]*string{}
	for _, key := range []string{api.AnnotationScaleDownDisabled, api.AnnotationDoNotDisrupt} {
		if annotations[key] != "true" {
			changes[key] = new("true")
		}
	}
	changes[api.AnnotationHoldsOnlyCopies] = new(strings.Join(slices.Sorted(maps.Keys(changes)), ","))
	return changes
}

func removals(annotations map[string]string) map[string]*string {
	changes := map[string]*string{api.AnnotationHoldsOnlyCopies: nil}
	for _, key := range strings.FieldsFunc(annotations[api.AnnotationHoldsOnlyCopies], func(r rune) bool { return r == ',' }) {
		changes[key] = nil
	}
	return changes
}

// annotate names each key in its patch, because a cached Node lacks the annotations of others. A nil value removes its key.
func (r *Reconciler) annotate(ctx context.Context, node *corev1.Node, changes map[string]*string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": node.ResourceVersion, "annotations": changes}})
	if err != nil {
		return err
	}
	return r.Kube.Patch(ctx, node, client.RawPatch(types.MergePatchType, patch))
}
