package sleep

import (
	"context"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// endInterval is how often a terminating pod is checked. Polling is needed because deleting its Sandbox causes no pod
// event.
const endInterval = time.Second

// end stops a terminating pod that has nothing left to save. Such a pod ignores SIGTERM and has a long grace period, to
// leave time for a save, and the kubelet ignores a later attempt to shorten that period.
func (a *Agent) end(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var pod corev1.Pod
	if err := a.cached.Get(ctx, request.NamespacedName, &pod); err != nil || pod.DeletionTimestamp == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	a.work.cancel(restoreOf(string(pod.UID)))
	if hasEnded(&pod) || (len(keptFolders(&pod)) == 0 && pod.Annotations[sleepwire.AnnotationHint] == "") {
		return reconcile.Result{}, nil
	}
	if unwanted, err := a.isUnwanted(ctx, &pod); err != nil {
		return reconcile.Result{}, err
	} else if unwanted && !a.inPreStop(&pod, time.Now()) {
		// A guest that is still starting, or has just exited, does not answer.
		if err := a.stop(ctx, &pod); err != nil {
			slog.Debug("cannot stop a pod yet", "pod", request.NamespacedName, "error", err)
		}
	}
	return reconcile.Result{RequeueAfter: endInterval}, nil
}

// inPreStop reports whether a pod's preStop hook may still be running. Kubernetes does not report when a hook ends, so
// the hook gets the template's whole grace period. A saved pod does not wait, because its hook could change nothing.
func (a *Agent) inPreStop(pod *corev1.Pod, now time.Time) bool {
	hooks, grace := pod.Spec.Containers[0].Lifecycle, guestFlag(pod, "--stop-grace")
	if _, held := holdOf(a.filesOf(pod)); held || hooks == nil || hooks.PreStop == nil || len(grace) == 0 {
		return false
	}
	period, _ := time.ParseDuration(grace[0])
	began := pod.DeletionTimestamp.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
	return now.Before(began.Add(period))
}

// hasEnded goes by the phase, because a container that was last seen ended may have been started again since.
func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// isUnwanted reports whether nobody is going to ask for a terminating pod to be saved.
func (a *Agent) isUnwanted(ctx context.Context, pod *corev1.Pod) (bool, error) {
	owner := ownership.Sandbox(pod)
	if _, dismissed := pod.Annotations[sleepwire.AnnotationDismissed]; dismissed || owner == nil {
		return true, nil
	}
	sandbox := &metav1.PartialObjectMetadata{}
	sandbox.SetGroupVersionKind(agents.GroupVersion.WithKind("Sandbox"))
	if err := a.live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}, sandbox); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	if sandbox.UID != owner.UID || sandbox.DeletionTimestamp != nil {
		return true, nil
	}
	// Kubernetes deletes a namespace's pods first, and waits for them.
	var namespace corev1.Namespace
	err := a.live.Get(ctx, client.ObjectKey{Name: pod.Namespace}, &namespace)
	return apierrors.IsNotFound(err) || namespace.DeletionTimestamp != nil, client.IgnoreNotFound(err)
}

// stop ends a pod's sandbox, and is idempotent. It does not take the pod's lock, because a save that it interrupts is
// no longer needed.
func (a *Agent) stop(ctx context.Context, pod *corev1.Pod) error {
	if files := a.filesOf(pod); files.Hold.Exists() {
		return files.Dismissed.Write(true)
	}
	if len(keptFolders(pod)) == 0 {
		return nil
	}
	return a.tell(ctx, pod, guestwire.StopPath)
}

// endRemoved stops a force-deleted pod, which would otherwise keep running for its whole grace period with no API
// object.
func (a *Agent) endRemoved(pod *corev1.Pod) {
	if hasEnded(pod) || pod.Status.PodIP == "" {
		return
	}
	if err := a.stop(context.Background(), pod); err != nil {
		slog.Debug("cannot stop a deleted pod", "pod", client.ObjectKeyFromObject(pod), "error", err)
	}
}
