package sleep

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// awaitsRestore reports whether a pod is to start from a snapshot, and has no final answer yet.
func awaitsRestore(pod *corev1.Pod) bool {
	status := answerOf(pod).Status
	return pod.Annotations[sleepwire.AnnotationRestore] != "" && status != corev1.ConditionTrue && status != corev1.ConditionFalse
}

func answerOf(pod *corev1.Pod) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == sleepwire.ConditionRestored }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// answer sets a pod's Restored condition. True and False are final, and Unknown means that the agent is still trying.
func (a *Agent) answer(ctx context.Context, pod *corev1.Pod, status corev1.ConditionStatus, reason, message string) error {
	if given := answerOf(pod); given.Status == status && given.Reason == reason {
		return nil
	}
	return a.setPodCondition(ctx, pod, corev1.PodCondition{
		Type: sleepwire.ConditionRestored, Status: status, Reason: reason, Message: clip(message),
	})
}

func (a *Agent) setPodCondition(ctx context.Context, pod *corev1.Pod, condition corev1.PodCondition) error {
	var patch struct {
		Metadata struct {
			UID             types.UID `json:"uid"`
			ResourceVersion string    `json:"resourceVersion,omitempty"`
		} `json:"metadata"`
		Status corev1.PodStatus `json:"status"`
	}
	patch.Metadata.UID = pod.UID
	// Make the write conditional, so that it cannot overwrite a final answer that the cache does not show yet.
	if condition.Status != corev1.ConditionTrue {
		patch.Metadata.ResourceVersion = pod.ResourceVersion
	}
	condition.LastTransitionTime = metav1.Now()
	patch.Status.Conditions = []corev1.PodCondition{condition}
	text, _ := json.Marshal(patch)
	if err := a.cached.Status().Patch(ctx, pod, client.RawPatch(types.StrategicMergePatchType, text)); !apierrors.IsConflict(err) {
		return client.IgnoreNotFound(err)
	}
	return nil // The pod has changed, which triggers another reconcile.
}
