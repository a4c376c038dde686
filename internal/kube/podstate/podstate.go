// Package podstate reads a sandbox pod's state, such as ready or waiting, so that the controller, the router, egress
// and the node agent all judge it the same way.
package podstate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

const (
	// AnnotationAnnounce marks a pod whose readiness depends only on its guest. The kubelet would notice that the guest
	// is serving only at its next probe, up to a second later, so the node agent announces it sooner.
	AnnotationAnnounce = api.PaddockPrefix + "announce"
	// ConditionServing is the pod condition that the node agent sets to announce it. A pod that starts from a snapshot
	// gets sleepwire.ConditionRestored instead.
	ConditionServing = api.PaddockPrefix + "serving"
	// AnnotationTakenAt is the time, in RFC 3339, at which a waiting pod became a Sandbox's.
	AnnotationTakenAt = api.PaddockPrefix + "taken-at"
)

// Holds reports whether a pod has a condition that is True.
func Holds(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

// Unschedulable reports whether the scheduler has looked for a node for a pod, and found none.
func Unschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
	})
}

// Ready reports whether a pod is serving requests, according to either the kubelet or the node agent.
func Ready(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP != "" && (Holds(pod, corev1.PodReady) || Announced(pod))
}

// Announced reports whether the node agent's announcement applies. It covers only the container's first run, so after a
// crash only the kubelet's readiness counts.
func Announced(pod *corev1.Pod) bool {
	return pod.Annotations[AnnotationAnnounce] != "" && InFirstRun(pod) &&
		(Holds(pod, ConditionServing) || Holds(pod, sleepwire.ConditionRestored))
}

// InFirstRun reports whether a pod's only container is running, and has never ended.
func InFirstRun(pod *corev1.Pod) bool {
	containers := pod.Status.ContainerStatuses
	return len(containers) == 1 && containers[0].State.Running != nil && containers[0].RestartCount == 0
}

// Waiting reports whether a pod was started empty, ahead of time, for a wake or a fork to use.
func Waiting(pod *corev1.Pod) bool {
	return pod.Labels[api.LabelWaiting] != "" && ownership.Sandbox(pod) == nil
}

// WantedSince returns when a pod was assigned to its Sandbox: when it was taken, for a waiting pod, and otherwise when
// it was created.
func WantedSince(pod *corev1.Pod) time.Time {
	if taken, err := time.Parse(time.RFC3339, pod.Annotations[AnnotationTakenAt]); err == nil {
		return taken
	}
	return pod.CreationTimestamp.Time
}
