package kubeapi

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
)

// These indexes find the Sandboxes and pods that use a namespace's capacity. Their results share memory with the cache.
const byAwake, byStarting, byWaiting = "awake", "starting", "waiting"

// PolicyOf names the policy under whose maxAwake a Sandbox counts. It is empty for a spare, and for a bare Sandbox that names none.
func PolicyOf(sandbox *agents.Sandbox) string {
	named := sandbox.Annotations[api.AnnotationPolicy]
	switch {
	case ownership.Claim(sandbox) != nil:
		return cmp.Or(named, sandbox.Annotations[api.AnnotationBoundPolicy], v1alpha1.DefaultPolicy)
	case ownership.Pool(sandbox) != nil:
		return ""
	default:
		return named
	}
}

func indexAwake(object any) ([]string, error) {
	sandbox := object.(*agents.Sandbox)
	policy := PolicyOf(sandbox)
	if policy == "" || sandbox.Status.Replicas == 0 || ownership.AliasOf(sandbox) != "" ||
		api.PhaseOf(sandbox.Status.Conditions) == api.PhaseFinished {
		return nil, nil
	}
	return []string{sandbox.Namespace + "/", sandbox.Namespace + "/" + policy}, nil
}

// Awake returns the Sandboxes under a policy that have a pod. An empty name stands for any policy.
func (c *Client) Awake(namespace, policy string) []*agents.Sandbox {
	return indexed[*agents.Sandbox](c.sandboxes, byAwake, namespace+"/"+policy)
}

func indexStarting(object any) ([]string, error) {
	pod := object.(*corev1.Pod)
	// A pod without a guest has started once it runs. One with a guest is still starting until the guest has checked
	// the fence.
	unproven := pod.Status.Phase == corev1.PodRunning && pod.Annotations[api.AnnotationGuestPort] != "" && !podstate.Ready(pod) &&
		slices.ContainsFunc(pod.Status.ContainerStatuses,
			func(c corev1.ContainerStatus) bool { return c.Started != nil && !*c.Started })
	// Unschedulable pods do not count, so they do not delay further pods. An autoscaler must see all of them to add
	// nodes.
	if ownership.Sandbox(pod) == nil || pod.DeletionTimestamp != nil || podstate.Unschedulable(pod) ||
		(pod.Status.Phase != corev1.PodPending && !unproven) {
		return nil, nil
	}
	return []string{pod.Namespace}, nil
}

// StartingPods returns the pods of a namespace's Sandboxes that their nodes are still starting, or are about to.
func (c *Client) StartingPods(namespace string) []*corev1.Pod {
	return indexed[*corev1.Pod](c.pods, byStarting, namespace)
}

func indexWaiting(object any) ([]string, error) {
	if pod := object.(*corev1.Pod); podstate.Waiting(pod) {
		return []string{pod.Namespace}, nil
	}
	return nil, nil
}

// WaitingPods returns a namespace's pods that wait for a wake or a fork.
func (c *Client) WaitingPods(namespace string) []*corev1.Pod {
	return indexed[*corev1.Pod](c.pods, byWaiting, namespace)
}

// indexed reads an informer's index directly, because List would copy each object.
func indexed[T any](indexer toolscache.Indexer, index, key string) []T {
	objects, _ := indexer.ByIndex(index, key) // It fails only for an index that does not exist.
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = object.(T)
	}
	return typed
}
