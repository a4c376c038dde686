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

// These indexes say what takes up a namespace's room. What they return shares memory with the cache.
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
	if policy == "" || sandbox.Status.Replicas == 0 || ownership.AliasOf(sandbox) != "" || api.PhaseOf(sandbox.Status.Conditions) == api.PhaseFinished {
		return nil, nil
	}
	return []string{sandbox.Namespace + "/", sandbox.Namespace + "/" + policy}, nil
}

// Awake returns the Sandboxes under a policy that have a pod. An empty name stands for any policy.
func (s *Client) Awake(namespace, policy string) []*agents.Sandbox {
	return indexed[*agents.Sandbox](s.sandboxes, byAwake, namespace+"/"+policy)
}

func indexStarting(object any) ([]string, error) {
	pod := object.(*corev1.Pod)
	// A container that has its own server has done its node's work once it runs. The guest still has the fence to prove.
	unproven := pod.Status.Phase == corev1.PodRunning && pod.Annotations[api.AnnotationGuestPort] != "" && !podstate.Ready(pod) &&
		slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Started != nil && !*c.Started })
	// An autoscaler has to see all the pods that have no node, so those hold nothing up.
	if ownership.Sandbox(pod) == nil || pod.DeletionTimestamp != nil || podstate.Unschedulable(pod) || (pod.Status.Phase != corev1.PodPending && !unproven) {
		return nil, nil
	}
	return []string{pod.Namespace}, nil
}

// StartingPods returns the pods of a namespace's Sandboxes that their nodes are still starting, or are about to.
func (s *Client) StartingPods(namespace string) []*corev1.Pod {
	return indexed[*corev1.Pod](s.pods, byStarting, namespace)
}

func indexWaiting(object any) ([]string, error) {
	if pod := object.(*corev1.Pod); podstate.Waiting(pod) {
		return []string{pod.Namespace}, nil
	}
	return nil, nil
}

// WaitingPods returns a namespace's pods that wait for a wake or a fork.
func (s *Client) WaitingPods(namespace string) []*corev1.Pod {
	return indexed[*corev1.Pod](s.pods, byWaiting, namespace)
}

// indexed reads an index itself, because a list would copy each object.
func indexed[T any](indexer toolscache.Indexer, index, key string) []T {
	objects, _ := indexer.ByIndex(index, key) // It fails only for an index that does not exist.
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = object.(T)
	}
	return typed
}
