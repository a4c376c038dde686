package sleep

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// restoreMemory writes the ticket that lets the wrapper restore a pod, and then reports the wrapper's outcome. It
// returns the delay before the next check, or 0.
func (a *Agent) restoreMemory(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	files := a.filesOf(pod)
	switch outcome, err := files.Outcome.Read(); {
	case err == nil && outcome.Restored:
		return 0, a.answer(ctx, pod, corev1.ConditionTrue, api.ReasonRestored, "")
	case err == nil && outcome.Error != "":
		return 0, filesOnly("The restore failed: " + outcome.Error + ".")
	case err == nil, pod.DeletionTimestamp != nil && !files.Ticket.Exists():
		return 0, a.giveBack(ctx, pod)
	case pod.DeletionTimestamp != nil:
		return 10 * time.Millisecond, nil // The wrapper is about to decide, and the pod goes soon after.
	case files.Ticket.Exists():
		wait := min(5*time.Millisecond+time.Since(podstate.WantedSince(pod))/200, time.Second)
		if complaint, err := files.Unfenced.Read(); err == nil {
			return wait, a.answer(ctx, pod, corev1.ConditionUnknown, api.ReasonFenceCheckFailed,
				"The sandbox is not restored until the fence holds: "+complaint+".")
		}
		return wait, nil
	}
	if err := a.issueTicket(ctx, pod); err != nil || !files.Ticket.Exists() {
		return 0, err
	}
	return time.Millisecond, nil
}

func (a *Agent) issueTicket(ctx context.Context, pod *corev1.Pod) error {
	snapshot, manifest, err := a.prepare(ctx, pod, snapshotdir.Whole)
	if snapshot == nil {
		return err
	}
	ticket := sleepwire.Ticket{Snapshot: manifest.UID, Egress: pod.Annotations[sleepwire.AnnotationFenceCheck]}
	if _, err := netip.ParseAddr(ticket.Egress); ticket.Egress != "" && err != nil {
		return errors.New("the pod's address of egress is not valid")
	}
	if err := a.checkFit(pod, snapshot, manifest); err != nil {
		return err
	}
	// Mark the snapshot as used with a conditional write, so that a sleeping sandbox's processes wake only once, in one
	// pod.
	if status := &snapshot.Status; status.Origin.Sleep && status.UsedBy == "" {
		status.UsedBy, status.UsedOn = pod.UID, a.Node
		if err := a.cached.Status().Update(ctx, snapshot); err != nil {
			return err
		}
		a.work.cancel(uploadOf(manifest.UID))
	}
	defer a.filesOf(pod).Bell.Ring()
	return a.filesOf(pod).Ticket.Write(ticket)
}

// orderFenceCheck asks the wrapper to check a waiting pod's fence now, so that a later wake can skip the check. It
// waits for the pod's IP, because egress answers only pods whose address the kubelet has reported.
func (a *Agent) orderFenceCheck(pod *corev1.Pod) error {
	files, egress := a.filesOf(pod), pod.Annotations[sleepwire.AnnotationFenceCheck]
	if egress == "" || pod.Status.PodIP == "" || !files.Sandbox.Exists() || files.Fence.Exists() {
		return nil
	}
	defer files.Bell.Ring()
	return files.Fence.Write(egress)
}

// checkFit returns an error if a pod cannot restore a snapshot's memory. It gives up on intact memory, with a filesOnly
// error, only if the files can be restored without it.
func (a *Agent) checkFit(pod *corev1.Pod, snapshot *v1alpha1.SandboxSnapshot, manifest snapshotdir.Manifest) error {
	var why string
	switch status := snapshot.Status; {
	case status.Origin.Sleep && status.UsedBy != "" && status.UsedBy != pod.UID:
		return filesOnly("Another pod has already woken from the snapshot.")
	case !status.Origin.Contents.HasMemory():
		return filesOnly("The snapshot has no memory.")
	case a.Runtime == nil || !a.filesOf(pod).Sandbox.Exists():
		why = fmt.Sprintf("Node %q does not start pods through paddock-wrapper", a.Node)
	case !runsImage(pod, manifest.ImageID):
		why = "The image has changed since the sandbox was saved"
	default:
		sandbox, readErr := a.filesOf(pod).Sandbox.Read()
		program, err := a.Runtime.Digest(sandbox.ID)
		if err = errors.Join(readErr, err); err == nil && program != manifest.Runsc {
			// The controller sees this in the advert, and knows whether another node can do better.
			err = fmt.Errorf("node %q has another runsc than the one that saved the sandbox", a.Node)
		}
		return err
	}
	if snapshot.Status.Origin.Contents.HasFiles() {
		return filesOnly(why + ".")
	}
	return errors.New(why)
}

// runsImage compares digests, because nodes may know the same image under different names.
func runsImage(pod *corev1.Pod, imageID string) bool {
	digest := func(name string) string { return name[strings.LastIndexByte(name, '@')+1:] }
	return digest(mainContainer(pod).ImageID) == digest(imageID) || digest(pod.Spec.Containers[0].Image) == digest(imageID)
}

// giveBack marks a snapshot as unused again when its pod was stopped before the restore, so that another pod can use
// it.
func (a *Agent) giveBack(ctx context.Context, pod *corev1.Pod) error {
	var snapshot v1alpha1.SandboxSnapshot
	err := a.live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Annotations[sleepwire.AnnotationRestore]}, &snapshot)
	if err == nil && snapshot.Status.UsedBy == pod.UID && snapshot.Status.UsedOn == a.Node {
		snapshot.Status.UsedBy, snapshot.Status.UsedOn = "", ""
		err = a.cached.Status().Update(ctx, &snapshot)
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	return a.answerInterrupted(ctx, pod)
}
