// Package scaledown asks autoscalers to spare the nodes that hold the only copy of a snapshot.
// Such a node may run no sandbox pod, so it would look empty to them.
package scaledown

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/controller/internal/store"
)

// Reconciler reconciles the annotations of Nodes.
type Reconciler struct {
	Store *store.Store

	retries report.Retries
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	r.retries = report.NewRetries()
	return builder.ControllerManagedBy(mgr).Named("scale-down").
		For(&corev1.Node{}, builder.WithPredicates(predicate.AnnotationChangedPredicate{})).
		Watches(&v1alpha1.SandboxSnapshot{}, snapshot.Holders).
		Complete(r)
}

// Reconcile marks or unmarks one node.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var node corev1.Node
	if err := r.Store.Get(ctx, request.NamespacedName, &node); err != nil {
		return r.retries.Result(request, 0, client.IgnoreNotFound(err))
	}
	copies, err := snapshot.OnlyCopiesOn(ctx, r.Store, node.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	needed := len(copies) > 0
	switch _, marked := node.Annotations[api.AnnotationHoldsOnlyCopies]; {
	case needed && !marked:
		err = r.Store.Edit(ctx, &node, func() { mark(&node.ObjectMeta) })
	case marked && !needed:
		err = r.Store.Edit(ctx, &node, func() { unmark(&node.ObjectMeta) })
	}
	return r.retries.Result(request, 0, client.IgnoreNotFound(err))
}

// mark records which annotations it adds, so that unmark leaves an operator's own alone.
func mark(node *metav1.ObjectMeta) {
	var added []string
	for _, key := range []string{api.AnnotationScaleDownDisabled, api.AnnotationDoNotDisrupt} {
		if node.Annotations[key] != "true" {
			metav1.SetMetaDataAnnotation(node, key, "true")
			added = append(added, key)
		}
	}
	metav1.SetMetaDataAnnotation(node, api.AnnotationHoldsOnlyCopies, strings.Join(added, ","))
}

func unmark(node *metav1.ObjectMeta) {
	for key := range strings.SplitSeq(node.Annotations[api.AnnotationHoldsOnlyCopies], ",") {
		delete(node.Annotations, key)
	}
	delete(node.Annotations, api.AnnotationHoldsOnlyCopies)
}
