package store

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

// Indexes of the cache.
const (
	// ByTemplate finds the Sandboxes and pools of a template.
	ByTemplate = "template"
	// ByNode finds the Sandboxes on a node.
	ByNode = "node"

	byController = "controller"
)

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	controller := func(object client.Object) []string {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
			return []string{string(owner.UID)}
		}
		return nil
	}
	return errors.Join(
		indexer.IndexField(ctx, &corev1.Pod{}, byController, controller),
		indexer.IndexField(ctx, &agents.Sandbox{}, byController, controller),
		indexer.IndexField(ctx, &agents.Sandbox{}, ByTemplate, func(o client.Object) []string {
			return []string{o.GetAnnotations()[api.AnnotationTemplate]}
		}),
		indexer.IndexField(ctx, &agents.Sandbox{}, ByNode, func(o client.Object) []string {
			return []string{o.(*agents.Sandbox).Status.NodeName}
		}),
		indexer.IndexField(ctx, &extensions.SandboxWarmPool{}, ByTemplate, func(o client.Object) []string {
			return []string{o.(*extensions.SandboxWarmPool).Spec.SandboxTemplateRef.Name}
		}),
	)
}

// SandboxesOf returns the Sandboxes that owner controls. They share memory with the cache: copy before editing.
func (s *Store) SandboxesOf(ctx context.Context, owner client.Object) ([]agents.Sandbox, error) {
	var list agents.SandboxList
	err := s.List(ctx, &list, controlledBy(owner)...)
	return list.Items, err
}

// PodsOf returns the pods that a Sandbox controls. They share memory with the cache: copy before editing.
func (s *Store) PodsOf(ctx context.Context, sandbox *agents.Sandbox) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := s.List(ctx, &list, controlledBy(sandbox)...)
	return list.Items, err
}

func controlledBy(owner client.Object) []client.ListOption {
	return []client.ListOption{
		client.InNamespace(owner.GetNamespace()),
		client.MatchingFields{byController: string(owner.GetUID())},
		client.UnsafeDisableDeepCopy,
	}
}

// NodeState is what a node's health means for the sandboxes on it.
type NodeState struct{ Cordoned, Lost bool }

// StateOf reads a node's state.
func StateOf(node *corev1.Node) NodeState {
	return NodeState{
		Cordoned: node.Spec.Unschedulable,
		Lost: slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
		}),
	}
}

// Node returns the state of the named node. An unknown node counts as healthy:
// either the cache lags, or Kubernetes is about to delete its pods.
func (s *Store) Node(ctx context.Context, name string) NodeState {
	var node corev1.Node
	_ = s.Get(ctx, types.NamespacedName{Name: name}, &node, client.UnsafeDisableDeepCopy)
	return StateOf(&node)
}

// Ending reports whether a namespace is being deleted. It takes nothing new, and Kubernetes removes all that is in it.
func (s *Store) Ending(ctx context.Context, name string) bool {
	var namespace corev1.Namespace
	return s.Get(ctx, types.NamespacedName{Name: name}, &namespace, client.UnsafeDisableDeepCopy) == nil && namespace.DeletionTimestamp != nil
}

// Requests lists cached objects as work for their reconciler.
func (s *Store) Requests(ctx context.Context, list client.ObjectList, options ...client.ListOption) []reconcile.Request {
	var requests []reconcile.Request
	// Listing the cache fails only at shutdown.
	_ = s.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...)
	_ = meta.EachListItem(list, func(item runtime.Object) error {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
		return nil
	})
	return requests
}

// Beside returns the key of the named object in another's namespace.
func Beside(object client.Object, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: name}
}
