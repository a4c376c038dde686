package sandbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
)

const (
	// saveRetry spaces out saves that fail, since each pauses the sandbox.
	saveRetry = 5 * time.Minute
	// shortPatience is how long a node gets to save a sandbox that is needed again, or quarantined.
	shortPatience = 30 * time.Second

	savedMessage = "The sandbox's processes and files are saved."
)

// stop takes the Sandbox's pod away, after having it saved if that is possible.
func (p *pass) stop(ctx context.Context) error {
	pod := p.pod()
	if pod == nil {
		return p.removePods(ctx)
	}
	why := "The policy's suspendMode is Volumes."
	if p.lifecycle.SuspendMode != v1alpha1.SuspendVolumes {
		why = snapshot.WhyUnsavable(p.Pods, p.sandbox, pod, p.Store.Node(ctx, pod.Spec.NodeName))
	}
	switch {
	case pod.DeletionTimestamp != nil && (why == "" || p.memoryIs(api.ReasonVolumesOnly, api.ReasonSaved)):
		return p.removePods(ctx)
	case why != "":
		p.note(api.ReasonVolumesOnly, why+" Only volumes are kept.")
		return p.removePods(ctx)
	case p.quarantine != nil && p.memory.reason == api.ReasonVolumesOnly:
		return p.removePods(ctx)
	case p.quarantine != nil && (p.untilNextSave() > 0 || p.quarantinedFor() > shortPatience):
		p.note(api.ReasonVolumesOnly, "The sandbox could not be saved in time. Only volumes are kept.")
		return p.removePods(ctx)
	case p.untilNextSave() > 0:
		p.again(p.untilNextSave())
		return p.tendPods(ctx)
	case p.storedMemory().Reason != api.ReasonSaving:
		p.note(api.ReasonSaving, "The sandbox's processes and files are being saved.")
		return nil
	}
	return p.requestSave(ctx, pod)
}

// untilNextSave is positive for a while after a save has failed. An edit of the Sandbox ends the wait.
func (p *pass) untilNextSave() time.Duration {
	if p.memory.reason == api.ReasonSaveFailed {
		return saveRetry
	}
	if stored := p.storedMemory(); stored.Reason == api.ReasonSaveFailed && stored.ObservedGeneration == p.sandbox.Generation {
		return stored.LastTransitionTime.Add(saveRetry).Sub(p.now)
	}
	return 0
}

func (p *pass) requestSave(ctx context.Context, pod *corev1.Pod) error {
	if p.snapshot == nil {
		p.snapshot = &v1alpha1.SandboxSnapshot{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: p.sandbox.Namespace, Name: snapshot.SleepName(p.sandbox), OwnerReferences: []metav1.OwnerReference{podspec.OwnedBy(p.sandbox)},
			},
			Spec: v1alpha1.SandboxSnapshotSpec{SandboxName: p.sandbox.Name},
		}
	}
	if p.quarantine != nil {
		metav1.SetMetaDataAnnotation(&p.snapshot.ObjectMeta, sleepwire.AnnotationUrgent, "true")
	}
	err := report.Refusal("SandboxSnapshot", snapshot.Request(ctx, p.Store, p.snapshot, p.sandbox, pod, nil, p.now))
	if apierrors.IsAlreadyExists(err) {
		err = report.Problemf(api.ReasonNameTaken, "SandboxSnapshot %q exists and is not this sandbox's. Delete it.", p.snapshot.Name)
	}
	if problem := report.AsProblem(err); problem != nil {
		if p.failSave(problem.Message); p.quarantine != nil {
			return p.removePods(ctx)
		}
		return nil
	}
	return err
}

func (p *pass) failSave(why string) {
	if p.quarantine != nil {
		p.note(api.ReasonVolumesOnly, why+" Only volumes are kept.")
		return
	}
	p.note(api.ReasonSaveFailed, why+" The sandbox keeps running. To stop it without its memory, set its policy's suspendMode to Volumes.")
	p.wakefulness = awake
	p.again(saveRetry)
}

// followSave waits for the node's answer. The node keeps a saved pod paused until it is deleted.
func (p *pass) followSave(ctx context.Context, pod *corev1.Pod) (underWay bool, err error) {
	ready := snapshot.Readiness(p.snapshot)
	switch ready.Status {
	case metav1.ConditionTrue:
		p.note(api.ReasonSaved, savedMessage)
		return true, p.Store.Kill(ctx, pod) // A paused pod can use no grace.
	case metav1.ConditionUnknown:
		patience := snapshot.Patience
		if !p.wantsStop() || p.quarantine != nil {
			patience = shortPatience
		}
		if left := ready.LastTransitionTime.Add(patience).Sub(p.now); left > 0 {
			p.again(left)
			return true, nil
		}
		ready.Message = snapshot.Unanswered(p.snapshot)
	}
	// The node's commit is conditional too, so only one of the two succeeds.
	asked := p.snapshot.CreationTimestamp.Time
	if err := p.dropSnapshot(ctx); err != nil {
		return true, err
	}
	if p.failSave(ready.Message); p.quarantine == nil && endedSince(pod, asked) {
		p.note(api.ReasonMemoryLost, endedMessage)
	}
	return false, nil
}

const endedMessage = "The container ended around a save that failed, so its processes are new. If it has a liveness probe, allow that more failures."

func endedSince(pod *corev1.Pod, since time.Time) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(container corev1.ContainerStatus) bool {
		end := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		return end != nil && !end.FinishedAt.Time.Before(since)
	})
}
