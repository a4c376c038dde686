package sleep

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// refusal is a permanent error: the pod will get neither memory nor files from its snapshot.
type refusal string

func (r refusal) Error() string { return string(r) }

// filesOnly is a permanent error: the memory cannot be restored, but a new pod can still get the files.
type filesOnly string

func (f filesOnly) Error() string { return string(f) }

func restoreOf(podUID string) string { return "restore " + podUID }

// restore restores a pod's memory or files from its snapshot, and reports the outcome in the pod's Restored condition.
func (a *Agent) restore(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var pod corev1.Pod
	if err := a.cached.Get(ctx, request.NamespacedName, &pod); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if podstate.Waiting(&pod) {
		return reconcile.Result{}, a.orderFenceCheck(&pod)
	}
	if !awaitsRestore(&pod) {
		return reconcile.Result{}, nil
	}
	turn, end, err := a.work.begin(ctx, restoreOf(string(pod.UID)))
	if err != nil {
		return reconcile.Result{}, err
	}
	defer end()
	step := a.restoreFiles
	if pod.Annotations[sleepwire.AnnotationHint] == sleepwire.HintRestore {
		step = a.restoreMemory
	}
	wait, err := step(turn, &pod)
	if refused, ok := errors.AsType[refusal](err); ok {
		return reconcile.Result{}, a.answer(ctx, &pod, corev1.ConditionFalse, api.ReasonFilesLost, string(refused))
	}
	if why, ok := errors.AsType[filesOnly](err); ok {
		return reconcile.Result{}, a.answer(ctx, &pod, corev1.ConditionFalse, api.ReasonMemoryLost, string(why))
	}
	switch {
	case err == nil:
		return reconcile.Result{RequeueAfter: wait}, nil
	case errors.Is(err, errBusy) || apierrors.IsConflict(err) || turn.Err() != nil:
		return reconcile.Result{RequeueAfter: turnRetry}, nil
	default:
		return reconcile.Result{}, errors.Join(err, a.answer(ctx, &pod, corev1.ConditionUnknown, api.ReasonSnapshotUnavailable,
			fmt.Sprintf("The snapshot is kept, but cannot be restored just now: %.500s.", err.Error())))
	}
}

// prepare authorizes a pod's snapshot and fetches a verified copy to this node. Until the pod's container is running it
// only prefetches, and returns a nil snapshot. The container's start triggers another reconcile.
func (a *Agent) prepare(
	ctx context.Context, pod *corev1.Pod, part snapshotdir.Part,
) (*v1alpha1.SandboxSnapshot, snapshotdir.Manifest, error) {
	running := mainContainer(pod).State.Running != nil && pod.Status.PodIP != ""
	remembered, prepared := a.prepared.Load(pod.UID)
	manifest, _ := remembered.(snapshotdir.Manifest)
	if prepared && !running {
		return nil, manifest, nil
	}
	snapshot, err := a.authorize(ctx, pod)
	if err != nil {
		return nil, manifest, err
	}
	if part == snapshotdir.Archives && !snapshot.Status.Origin.Contents.HasFiles() {
		return nil, manifest, errors.New("its files cannot be had without its memory")
	}
	if manifest.UID != string(snapshot.UID) {
		if manifest, err = a.fetch(ctx, snapshot, part, pod.Name); err != nil {
			return nil, manifest, err
		}
		a.prepared.Store(pod.UID, manifest)
	}
	if !running {
		return nil, manifest, nil
	}
	return snapshot, manifest, nil
}

func (a *Agent) answerInterrupted(ctx context.Context, pod *corev1.Pod) error {
	return a.answer(ctx, pod, corev1.ConditionFalse, sleepwire.ReasonInterrupted, "The pod was stopped before it had been restored.")
}
