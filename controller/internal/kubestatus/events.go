package kubestatus

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
)

// Events records warnings about problems. Success is not recorded, because each Event costs a write.
type Events struct{ Recorder events.EventRecorder }

// Warn records a problem on an object.
func (e Events) Warn(object runtime.Object, problem *Problem) { e.WarnOf(object, nil, problem) }

// WarnOf is Warn with a related object that has the details.
func (e Events) WarnOf(object, related runtime.Object, problem *Problem) {
	e.Recorder.Eventf(object, related, corev1.EventTypeWarning, problem.Reason, "Reconcile", "%s", clip(problem.Message))
}

// WarnIfNewlyStuck records the Stuck condition when its reason is new.
func (e Events) WarnIfNewlyStuck(object runtime.Object, before, after []metav1.Condition) {
	was, is := StuckOn(before), StuckOn(after)
	if is != nil && (was == nil || was.Reason != is.Reason) {
		e.Warn(object, is)
	}
}
