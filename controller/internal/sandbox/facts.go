package sandbox

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
)

// facts puts the observation into the terms of package lifecycle.
func (p *pass) facts(ctx context.Context) lifecycle.Facts {
	facts := lifecycle.Facts{
		Stored: p.stored, Mode: p.rules.SuspendMode, Spare: ownership.Pool(p.sandbox) != nil, Expired: p.expired(),
		Suspended: p.sandbox.Spec.Suspended(), Discard: p.discards(),
		Quarantined: p.quarantine != nil, QuarantinedFor: p.quarantinedFor(),
		Requested: p.requested(), SinceSaveFailed: -1,
		Pods: len(p.pods), Snapshot: p.snapshotFacts(ctx, p.snapshot), Fork: p.snapshotFacts(ctx, p.fork),
	}
	if files := meta.FindStatusCondition(p.sandbox.Status.Conditions, api.ConditionFilesKept); files != nil &&
		files.Reason == api.ReasonSaveFailed && files.ObservedGeneration == p.sandbox.Generation {
		facts.SinceSaveFailed = max(p.now.Sub(files.LastTransitionTime.Time), 0)
	}
	if name := p.sandbox.Status.NodeName; name != "" {
		if node := p.Kube.Node(ctx, name); node.Lost || !node.Known {
			facts.LostNode = name
		}
	}
	if pod := p.pod(); pod != nil {
		facts.Pod = p.podFacts(ctx, pod)
		p.addIdleFacts(&facts)
	}
	return facts
}

func (p *pass) podFacts(ctx context.Context, pod *corev1.Pod) *lifecycle.Pod {
	node := p.Kube.Node(ctx, pod.Spec.NodeName)
	facts := &lifecycle.Pod{
		Scheduled: pod.Spec.NodeName != "", Running: snapshot.Running(p.sandbox, pod), Ready: podstate.Ready(pod) && !node.Lost,
		Troubled: p.trouble != nil, NodeLost: node.Lost, Terminating: pod.DeletionTimestamp != nil,
		Crash: p.newCrash(pod), CrashLosesFiles: podspec.CrashLosesFiles(p.sandbox, pod),
		Ability: p.abilityOf(ctx, pod), Restore: p.restoreFacts(pod),
	}
	if finished(pod) {
		facts.Ended, facts.CutShort, facts.Replace = ending(pod), p.cutShort(pod), p.replaces(pod)
		// Kubernetes marks the pods of a deleted Node as failed, with no cause, just before it removes them.
		if facts.Scheduled && !node.Known && pod.Status.Phase == corev1.PodFailed &&
			podCondition(pod, corev1.DisruptionTarget) != nil {
			facts.Ended = fmt.Sprintf("Node %q was lost while the sandbox ran on it.", pod.Spec.NodeName)
		}
	}
	return facts
}

// discards reports whether the owner lets this very suspension lose work.
func (o *observation) discards() bool {
	generation := strconv.FormatInt(o.sandbox.Generation, 10)
	return o.sandbox.Annotations[api.AnnotationDiscard] == generation ||
		(o.claim != nil && o.claim.Annotations[api.AnnotationDiscard] == generation)
}
