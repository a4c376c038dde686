package kubeapi

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// Indexes of the cache.
const (
	// ByTemplate finds the Sandboxes and pools of a template.
	ByTemplate = "template"
	// ByNode finds the Sandboxes and snapshots of a node.
	ByNode = "node"

	byController = "controller"
	byHeld       = "held"
)

func (c *Client) addIndexes(ctx context.Context, indexer cache.Cache) error {
	informer, err := indexer.GetInformer(ctx, &agents.Sandbox{})
	if err != nil {
		return err
	}
	c.sandboxes = informer.(toolscache.SharedIndexInformer).GetIndexer()
	pods, err := indexer.GetInformer(ctx, &corev1.Pod{})
	if err != nil {
		return err
	}
	c.pods = pods.(toolscache.SharedIndexInformer).GetIndexer()
	controller := func(object client.Object) []string {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
			return []string{string(owner.UID)}
		}
		return nil
	}
	return errors.Join(
		indexer.IndexField(ctx, &corev1.Pod{}, byController, controller),
		pods.AddIndexers(toolscache.Indexers{byStarting: indexStarting, byWaiting: indexWaiting}),
		informer.AddIndexers(toolscache.Indexers{byAwake: indexAwake, byController: func(object any) ([]string, error) {
			sandbox := object.(*agents.Sandbox)
			if owner := metav1.GetControllerOfNoCopy(sandbox); owner != nil {
				return []string{sandbox.Namespace + "/" + string(owner.UID)}, nil
			}
			return nil, nil
		}}),
		indexer.IndexField(ctx, &agents.Sandbox{}, ByTemplate, func(o client.Object) []string {
			return []string{o.GetAnnotations()[api.AnnotationTemplate]}
		}),
		indexer.IndexField(ctx, &v1alpha1.SandboxAlert{}, byHeld, func(o client.Object) []string {
			if alert := o.(*v1alpha1.SandboxAlert); alert.Quarantines() || alert.Status.Response == v1alpha1.ResponseDelete {
				return []string{string(alert.Spec.SandboxUID)}
			}
			return nil
		}),
		indexer.IndexField(ctx, &agents.Sandbox{}, ByNode, func(o client.Object) []string {
			return []string{o.(*agents.Sandbox).Status.NodeName}
		}),
		indexer.IndexField(ctx, &v1alpha1.SandboxSnapshot{}, ByNode, func(o client.Object) []string {
			status := &o.(*v1alpha1.SandboxSnapshot).Status
			return []string{status.Holder(), status.MoveTo}
		}),
		indexer.IndexField(ctx, &extensions.SandboxWarmPool{}, ByTemplate, func(o client.Object) []string {
			return []string{o.(*extensions.SandboxWarmPool).Spec.SandboxTemplateRef.Name}
		}),
	)
}

// SandboxesOf returns the Sandboxes that owner controls. They share memory with the cache: copy before editing.
func (c *Client) SandboxesOf(owner client.Object) []*agents.Sandbox {
	return indexed[*agents.Sandbox](c.sandboxes, byController, owner.GetNamespace()+"/"+string(owner.GetUID()))
}

// PodsOf returns the pods that a Sandbox controls. They share memory with the cache: copy before editing.
func (c *Client) PodsOf(ctx context.Context, sandbox *agents.Sandbox) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := c.List(ctx, &list, client.InNamespace(sandbox.Namespace), client.MatchingFields{byController: string(sandbox.UID)},
		client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// AlertsHolding returns the alerts that keep a Sandbox from running. They share memory with the cache.
func (c *Client) AlertsHolding(ctx context.Context, sandbox *agents.Sandbox) ([]v1alpha1.SandboxAlert, error) {
	var list v1alpha1.SandboxAlertList
	err := c.List(ctx, &list, client.InNamespace(sandbox.Namespace), client.MatchingFields{byHeld: string(sandbox.UID)},
		client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// NamespaceTerminating reports whether a namespace is being deleted. Nothing can be created in it then, and Kubernetes
// deletes its contents.
func (c *Client) NamespaceTerminating(ctx context.Context, name string) bool {
	var namespace corev1.Namespace
	return c.Get(ctx, types.NamespacedName{Name: name}, &namespace, client.UnsafeDisableDeepCopy) == nil &&
		namespace.DeletionTimestamp != nil
}

// Requests returns a reconcile request for each cached object that matches.
func (c *Client) Requests(ctx context.Context, list client.ObjectList, options ...client.ListOption) []reconcile.Request {
	var requests []reconcile.Request
	// Listing the cache fails only at shutdown.
	_ = c.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...)
	_ = meta.EachListItem(list, func(item runtime.Object) error {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
		return nil
	})
	return requests
}

// Owner queues the owner that find returns. Unlike the builder's Owns, it needs no lookup of the kind for each event.
func Owner(find func(metav1.Object) *metav1.OwnerReference) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if owner := find(object); owner != nil {
			return []reconcile.Request{{NamespacedName: KeyInNamespace(object, owner.Name)}}
		}
		return nil
	})
}

// KeyInNamespace returns the key for name in the same namespace as object.
func KeyInNamespace(object client.Object, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: name}
}
