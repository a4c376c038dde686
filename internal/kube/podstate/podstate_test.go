package podstate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheAgentsWordCountsOnlyForTheFirstRunOfAMarkedPod(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*corev1.Pod)
		ready bool
	}{
		"announced":               {func(*corev1.Pod) {}, true},
		"not announced":           {func(p *corev1.Pod) { p.Status.Conditions = nil }, false},
		"with a probe of its own": {func(p *corev1.Pod) { p.Annotations = nil }, false},
		"crashed":                 {func(p *corev1.Pod) { p.Status.ContainerStatuses[0].State.Running = nil }, false},
		"restarted":               {func(p *corev1.Pod) { p.Status.ContainerStatuses[0].RestartCount = 1 }, false},
		"restarted and probed": {func(p *corev1.Pod) {
			p.Status.ContainerStatuses[0].RestartCount, p.Status.Conditions[0].Type = 1, corev1.PodReady
		}, true},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{AnnotationAnnounce: "true"}}, Status: corev1.PodStatus{
			Phase: corev1.PodRunning, PodIP: "10.0.0.1", Conditions: []corev1.PodCondition{{Type: ConditionServing, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
		}}
		if c.edit(pod); Ready(pod) != c.ready {
			t.Errorf("%s: ready is %v", name, !c.ready)
		}
	}
}
