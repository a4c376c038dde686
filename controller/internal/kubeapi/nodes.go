package kubeapi

import (
	"context"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// drainTaints are how the cluster autoscaler and Karpenter cordon a node.
var drainTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"}

// NodeState is what a node's health means for the sandboxes on it.
type NodeState struct {
	Cordoned, Lost, KeepsMemory, Known bool
	Processors                         int
}

// StateOf reads a node's state.
func StateOf(node *corev1.Node) NodeState {
	return NodeState{
		Known:       node.Name != "",
		Processors:  int(node.Status.Allocatable.Cpu().Value()),
		KeepsMemory: node.Labels[api.LabelMemorySleep] == "true",
		Cordoned:    node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, isDrainTaint),
		Lost: slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
		}),
	}
}

func isDrainTaint(taint corev1.Taint) bool { return slices.Contains(drainTaints, taint.Key) }

// NodeStateChanged passes the events of Nodes that change a NodeState.
var NodeStateChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return StateOf(e.ObjectOld.(*corev1.Node)) != StateOf(e.ObjectNew.(*corev1.Node))
}}

// Node returns the state of the named node. An unknown node counts as healthy:
// either the cache lags, or Kubernetes is about to delete its pods.
func (c *Client) Node(ctx context.Context, name string) NodeState {
	var node corev1.Node
	_ = c.Get(ctx, types.NamespacedName{Name: name}, &node, client.UnsafeDisableDeepCopy)
	return StateOf(&node)
}

// Nodes returns the state of every node, by name.
func (c *Client) Nodes(ctx context.Context) map[string]NodeState {
	var list corev1.NodeList
	_ = c.List(ctx, &list, client.UnsafeDisableDeepCopy) // Listing the cache fails only at shutdown.
	states := make(map[string]NodeState, len(list.Items))
	for i := range list.Items {
		states[list.Items[i].Name] = StateOf(&list.Items[i])
	}
	return states
}

// Adverts returns what each node agent has published in its Lease, by node name.
func (c *Client) Adverts(ctx context.Context) map[string]sleepwire.Advert {
	var list coordinationv1.LeaseList
	_ = c.List(ctx, &list, client.UnsafeDisableDeepCopy) // Listing the cache fails only at shutdown.
	adverts := make(map[string]sleepwire.Advert, len(list.Items))
	for i := range list.Items {
		if node, advert, ok := sleepwire.ReadAdvert(&list.Items[i]); ok {
			adverts[node] = advert
		}
	}
	return adverts
}

// Advert is Adverts for one node. It is empty if the node's agent has published nothing.
func (c *Client) Advert(ctx context.Context, node string) sleepwire.Advert {
	var list coordinationv1.LeaseList
	// Listing the cache fails only at shutdown.
	_ = c.List(ctx, &list, client.MatchingLabels{sleepwire.LabelNode: sleepwire.NodeLabel(node)}, client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		if name, advert, ok := sleepwire.ReadAdvert(&list.Items[i]); ok && name == node {
			return advert
		}
	}
	return sleepwire.Advert{}
}

// SnapshotsOn returns the snapshots that a node keeps or is taking over. They share memory with the cache.
func (c *Client) SnapshotsOn(ctx context.Context, node string) ([]v1alpha1.SandboxSnapshot, error) {
	var list v1alpha1.SandboxSnapshotList
	err := c.List(ctx, &list, client.MatchingFields{ByNode: node}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}
