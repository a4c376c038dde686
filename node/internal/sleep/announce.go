package sleep

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

const (
	// announceWait limits each call, so that guests stuck in their fence check cannot occupy every worker.
	announceWait = 2 * time.Second
	// announcePatience is the container age after which the agent stops trying. By then, the extra second that the
	// kubelet's probe takes no longer matters.
	announcePatience = 30 * time.Second
)

// announce marks a new pod as serving as soon as its guest answers, which is sooner than the kubelet's next probe. If
// this fails, the probe still makes the pod Ready.
func (a *Agent) announce(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var pod corev1.Pod
	if err := a.cached.Get(ctx, request.NamespacedName, &pod); err != nil || !awaitsAnnouncement(&pod) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	guest, err := a.guestOf(&pod)
	if err == nil {
		timed, cancel := context.WithTimeout(ctx, announceWait)
		defer cancel()
		err = guest.Post(timed, guestwire.StartPath)
	}
	if err != nil {
		return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil // The guest may not be listening yet.
	}
	return reconcile.Result{}, a.setPodCondition(ctx, &pod, corev1.PodCondition{
		Type: podstate.ConditionServing, Status: corev1.ConditionTrue,
	})
}

// awaitsAnnouncement reports whether announce should call a pod's guest. It skips a pod that is being restored, because
// the call would start the guest before its files arrive.
func awaitsAnnouncement(pod *corev1.Pod) bool {
	restores := len(pod.Spec.ReadinessGates) > 0 || pod.Annotations[sleepwire.AnnotationRestore] != ""
	return pod.Annotations[podstate.AnnotationAnnounce] != "" && !restores && pod.DeletionTimestamp == nil && pod.Status.PodIP != "" &&
		podstate.InFirstRun(pod) && !podstate.Ready(pod) && time.Since(mainContainer(pod).State.Running.StartedAt.Time) < announcePatience
}
