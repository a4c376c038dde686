// Package alertwire is how the controller tells a node, ahead of time, which alerts will stop a sandbox.
package alertwire

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// AnnotationStopPriority is set on the pod of a sandbox whose policy responds to alerts with Quarantine or Delete. Its
// value is the lowest alert priority that triggers that response.
const AnnotationStopPriority = api.PaddockPrefix + "stop-priority"

// SetStopPriority marks a pod. An empty priority means that no alert stops it.
func SetStopPriority(pod *metav1.ObjectMeta, priority v1alpha1.Priority) {
	if priority == "" {
		delete(pod.Annotations, AnnotationStopPriority)
	} else {
		metav1.SetMetaDataAnnotation(pod, AnnotationStopPriority, string(priority))
	}
}

// StopPriority returns what SetStopPriority was given.
func StopPriority(pod metav1.Object) v1alpha1.Priority {
	return v1alpha1.Priority(pod.GetAnnotations()[AnnotationStopPriority])
}

// Stops reports whether an alert of this priority is going to stop a pod's sandbox.
func Stops(pod metav1.Object, priority v1alpha1.Priority) bool {
	lowest := StopPriority(pod).Rank()
	return lowest >= 0 && priority.Rank() >= lowest
}
