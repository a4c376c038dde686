package sleep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/saved"
)

// refusal is why a pod will never start from its snapshot.
type refusal string

func (r refusal) Error() string { return string(r) }

// restore gives a pod its ticket if it may have one, and reports what the wrapper then makes of it.
func (a *Agent) restore(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var pod corev1.Pod
	if err := a.cached.Get(ctx, request.NamespacedName, &pod); err != nil || pod.Annotations[sleepwire.AnnotationRestore] == "" {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if answer := answerOf(&pod); answer.Status == corev1.ConditionTrue || answer.Status == corev1.ConditionFalse {
		return reconcile.Result{}, nil
	}
	files := sleepwire.PodIn(a.StateDir, string(pod.UID))
	switch outcome, err := files.Outcome.Read(); {
	case err == nil && outcome.Restored:
		return reconcile.Result{}, a.answer(ctx, &pod, corev1.ConditionTrue, api.ReasonRestored, "")
	case err == nil && outcome.Error != "":
		return reconcile.Result{}, a.answer(ctx, &pod, corev1.ConditionFalse, api.ReasonMemoryLost, "The restore failed: "+outcome.Error+".")
	case err == nil || pod.DeletionTimestamp != nil:
		return reconcile.Result{}, nil
	case files.Ticket.Exists():
		wait := reconcile.Result{RequeueAfter: min(5*time.Millisecond+time.Since(pod.CreationTimestamp.Time)/200, time.Second)}
		if complaint, err := files.Unfenced.Read(); err == nil {
			return wait, a.answer(ctx, &pod, corev1.ConditionUnknown, api.ReasonFenceCheckFailed, "The sandbox is not restored until the fence holds: "+complaint+".")
		}
		return wait, nil
	}
	err := a.issueTicket(ctx, &pod, files)
	if errors.Is(err, errBusy) {
		return reconcile.Result{RequeueAfter: turnRetry}, nil
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		return reconcile.Result{}, a.answer(ctx, &pod, corev1.ConditionFalse, api.ReasonMemoryLost, string(refused))
	}
	if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
		err = errors.Join(err, a.answer(ctx, &pod, corev1.ConditionUnknown, api.ReasonSnapshotUnavailable,
			fmt.Sprintf("The snapshot cannot be had just now: %v. To start without it, delete SandboxSnapshot %q.", err, pod.Annotations[sleepwire.AnnotationRestore])))
	}
	if err == nil && files.Ticket.Exists() {
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	}
	return reconcile.Result{}, err
}

// issueTicket does nothing until the pod's container has been made, which brings another pass. It checks the files meanwhile.
func (a *Agent) issueTicket(ctx context.Context, pod *corev1.Pod, files sleepwire.Pod) error {
	containers := pod.Status.ContainerStatuses
	made := len(containers) == 1 && containers[0].State.Running != nil
	remembered, prepared := a.prepared.Load(pod.UID)
	if prepared && !made {
		return nil
	}
	snapshot, err := a.authorize(ctx, pod)
	if err != nil {
		return err
	}
	manifest, _ := remembered.(saved.Manifest)
	if manifest.UID != string(snapshot.UID) {
		if manifest, err = a.fetch(ctx, snapshot); err != nil {
			return err
		}
		a.prepared.Store(pod.UID, manifest)
	}
	if !made {
		return nil
	}
	program, err := a.Runtime.Digest()
	ticket := sleepwire.Ticket{Snapshot: manifest.UID, Egress: pod.Annotations[sleepwire.AnnotationFenceCheck]}
	switch _, badAddress := netip.ParseAddr(ticket.Egress); {
	case err != nil:
		return err
	case ticket.Egress != "" && badAddress != nil:
		return refusal("The pod's address of egress is not valid.")
	case !files.Sandbox.Exists():
		return refusal(fmt.Sprintf("Node %q does not start pods through paddock-wrapper.", a.Node))
	case program != manifest.Runsc:
		return refusal(fmt.Sprintf("Node %q has another runsc than the one that saved the sandbox.", a.Node))
	case containers[0].ImageID != manifest.ImageID:
		return refusal("The image has changed since the sandbox was saved.")
	}
	// Conditional, so a sleeping sandbox wakes in one pod only, and never again from the same snapshot.
	if snapshot.Status.Origin.Sleep && snapshot.Status.UsedBy == "" {
		snapshot.Status.UsedBy = pod.UID
		if err := a.cached.Status().Update(ctx, snapshot); err != nil {
			return err
		}
		a.work.cancel(uploadOf(manifest.UID))
	}
	return files.Ticket.Write(ticket)
}

func answerOf(pod *corev1.Pod) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == sleepwire.ConditionRestored }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func (a *Agent) answer(ctx context.Context, pod *corev1.Pod, status corev1.ConditionStatus, reason, message string) error {
	if given := answerOf(pod); given.Status == status && given.Reason == reason {
		return nil
	}
	var patch struct {
		Metadata struct {
			UID             types.UID `json:"uid"`
			ResourceVersion string    `json:"resourceVersion,omitempty"`
		} `json:"metadata"`
		Status corev1.PodStatus `json:"status"`
	}
	patch.Metadata.UID = pod.UID
	// The cache may not show a final answer yet, and that must stand.
	if status == corev1.ConditionUnknown {
		patch.Metadata.ResourceVersion = pod.ResourceVersion
	}
	patch.Status.Conditions = []corev1.PodCondition{{Type: sleepwire.ConditionRestored, Status: status, Reason: reason, Message: clip(message), LastTransitionTime: metav1.Now()}}
	text, _ := json.Marshal(patch)
	if err := a.cached.Status().Patch(ctx, pod, client.RawPatch(types.StrategicMergePatchType, text)); !apierrors.IsConflict(err) {
		return client.IgnoreNotFound(err)
	}
	return nil // The newer pod brings another pass.
}
