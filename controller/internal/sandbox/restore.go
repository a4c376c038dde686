package sandbox

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/internal/role"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
)

func restored(pod *corev1.Pod) bool {
	condition := podCondition(pod, sleepwire.ConditionRestored)
	return condition != nil && condition.Status == corev1.ConditionTrue
}

// source returns the snapshot that the next pod starts from, or nil if it starts cold.
func (p *pass) source(ctx context.Context) (from *v1alpha1.SandboxSnapshot, err error) {
	from = p.snapshot
	// Once a fork has had a pod it has the condition, so it never goes back to where it began.
	fork := from == nil && p.memoryIs("") && p.sandbox.Annotations[api.AnnotationSnapshot] != "" && p.sandbox.Status.NodeName == ""
	if fork {
		from, err = snapshot.ToFork(ctx, p.Store, p.sandbox, role.Claim(p.sandbox) != nil)
	}
	if from == nil {
		return nil, err
	}
	why := p.Pods.WhyUnsavable(p.sandbox)
	if from.Status.Origin.SpecDigest != podspec.SpecDigest(p.sandbox) || (fork && len(p.sandbox.Spec.VolumeClaimTemplates) > 0) {
		why = "The sandbox's spec is not the one that was saved."
	}
	switch {
	case why == "":
		return from, nil
	case fork:
		return nil, report.Problemf(api.ReasonSnapshotUnavailable, "%s Copy status.origin.fork of SandboxSnapshot %q, or use paddock fork.", why, from.Name)
	}
	p.lose(why)
	return nil, p.dropSnapshot(ctx)
}

// followRestore tends a pod that has not yet taken over its snapshot's processes.
func (p *pass) followRestore(ctx context.Context, pod *corev1.Pod) error {
	answer := podCondition(pod, sleepwire.ConditionRestored)
	if answer != nil && answer.Status == corev1.ConditionFalse {
		// The loss is stored first, or the next pod would try the same snapshot.
		if p.storedMemory().Reason != api.ReasonMemoryLost {
			p.lose(answer.Message)
			return nil
		}
		return errors.Join(p.dropSnapshot(ctx), p.Store.Remove(ctx, pod))
	}
	p.note(api.ReasonRestoring, restoringMessage)
	if err := p.tendPods(ctx); err != nil {
		return err
	}
	if answer != nil && p.trouble == nil {
		p.trouble = &report.Problem{Reason: answer.Reason, Message: answer.Message}
	}
	if left := slowRestore - p.now.Sub(pod.CreationTimestamp.Time); left > 0 {
		p.again(left)
	} else if p.trouble == nil {
		p.trouble = report.Problemf(api.ReasonSnapshotUnavailable,
			"Node %q has not restored the sandbox yet. Unless it is fetching a large snapshot, check its paddock-node pod.", pod.Spec.NodeName)
	}
	if p.quarantine != nil {
		return p.removePods(ctx)
	}
	if (p.wantsStop() && (pod.Spec.NodeName == "" || p.trouble != nil)) || p.misplaced(ctx, pod) {
		return p.Store.Remove(ctx, pod)
	}
	return nil
}

const (
	restoringMessage = "The sandbox's processes and files are being restored."
	slowRestore      = 90 * time.Second
)

// misplaced reports whether a waking pod waits for a node that it no longer needs, or that will not come back.
func (p *pass) misplaced(ctx context.Context, pod *corev1.Pod) bool {
	if pod.Spec.NodeName != "" || podspec.RestoresFrom(pod) != snapshot.SleepName(p.sandbox) {
		return false
	}
	if p.snapshot == nil {
		return true
	}
	p.again(30 * time.Second)
	stored := meta.FindStatusCondition(p.snapshot.Status.Conditions, v1alpha1.ConditionStored)
	storedSince := snapshot.Stored(p.snapshot) && !stored.LastTransitionTime.Before(&pod.CreationTimestamp)
	return snapshot.Unreachable(ctx, p.Store, p.snapshot) || (storedSince && p.trouble != nil && p.now.Sub(pod.CreationTimestamp.Time) > 2*time.Second)
}

// replaces reports whether a pod that has ended gets a successor. The kubelet restarts nothing in a restored pod, so that falls to us.
func (p *pass) replaces(pod *corev1.Pod) bool {
	failed := pod.Status.Phase == corev1.PodFailed
	if failed && p.sandbox.Spec.FailedPodPolicy == agents.FailedPodRecreate {
		return true
	}
	if !finished(pod) || podspec.RestoresFrom(pod) == "" {
		return false
	}
	// A pod that was evicted has a reason, and stays as any other would.
	restart := p.sandbox.Spec.PodTemplate.Spec.RestartPolicy
	return !restored(pod) || (pod.Status.Reason == "" && restart != corev1.RestartPolicyNever && (failed || restart != corev1.RestartPolicyOnFailure))
}
