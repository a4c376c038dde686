package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

const (
	// slowRestore is how long a restore may take before the sandbox counts as stuck.
	slowRestore = 90 * time.Second
	// imagePatience is how long a registry gets to serve the saved image, unless it says that it has none.
	imagePatience = 5 * time.Minute
)

// restoreFrom returns what a new pod takes over, as the decision asks.
func (p *pass) restoreFrom(decision lifecycle.Decision) podspec.Restore {
	from := podspec.Restore{Snapshot: cmp.Or(p.snapshot, p.fork), Memory: decision.Level == lifecycle.LevelMemory}
	from.PinImage = p.hasSpecOf(from.Snapshot) && !decision.GaveUpImage()
	if from.Memory {
		from.UnfitNodes = p.unfitNodes
	}
	return from
}

// restoreFacts reads the node's answer from the pod.
func (p *pass) restoreFacts(pod *corev1.Pod) lifecycle.Restore {
	if podspec.RestoresFrom(pod) == "" {
		return lifecycle.Restore{State: lifecycle.Cold}
	}
	facts := lifecycle.Restore{State: lifecycle.Pending, Memory: podspec.RestoresMemory(pod)}
	switch answer := podCondition(pod, sleepwire.ConditionRestored); {
	case answer == nil || answer.Status == corev1.ConditionUnknown:
		if facts.Message = p.whyImageIsGone(pod); facts.Message != "" {
			facts.State = lifecycle.ImageGone
		}
		facts.Misplaced = facts.Memory && slices.Contains(p.unfitNodes, pod.Spec.NodeName)
	case answer.Status == corev1.ConditionTrue:
		facts.State = lifecycle.Restored
	case answer.Reason == sleepwire.ReasonInterrupted:
		facts.State = lifecycle.Interrupted
	case answer.Reason == api.ReasonMemoryLost:
		facts.State, facts.Message = lifecycle.MemoryFailed, answer.Message
	default:
		facts.State, facts.Message = lifecycle.FilesFailed, answer.Message
	}
	return facts
}

// whyImageIsGone says why the image that a pod has from its snapshot cannot be pulled. It returns "" while the pull may
// still succeed.
func (p *pass) whyImageIsGone(pod *corev1.Pod) string {
	main := snapshot.MainContainer(p.sandbox, pod)
	waiting := main.State.Waiting
	if waiting == nil || !slices.Contains(imageFailures, waiting.Reason) ||
		(!podspec.BuildOf(pod).Pinned && !podspec.RestoresMemory(pod)) {
		return ""
	}
	final := waiting.Reason == "ErrImageNeverPull" || waiting.Reason == "InvalidImageName" ||
		strings.Contains(waiting.Message, "not found")
	if left := imagePatience - p.now.Sub(podstate.WantedSince(pod)); left > 0 && !final {
		p.again(left)
		return ""
	}
	return fmt.Sprintf("The image that the sandbox was saved with, %.200q, cannot be had (%s).", main.Image, waiting.Reason)
}

// diagnoseRestore names what keeps a pod from its snapshot, or returns nil.
func (p *pass) diagnoseRestore(pod *corev1.Pod) *kubestatus.Problem {
	answer := podCondition(pod, sleepwire.ConditionRestored)
	if podspec.RestoresFrom(pod) == "" || pod.DeletionTimestamp != nil ||
		(answer != nil && answer.Status != corev1.ConditionUnknown) {
		return nil
	}
	if answer != nil {
		return &kubestatus.Problem{Reason: answer.Reason, Message: answer.Message}
	}
	if left := slowRestore - p.now.Sub(podstate.WantedSince(pod)); left > 0 {
		p.again(left)
		return nil
	}
	return kubestatus.Problemf(api.ReasonSnapshotUnavailable,
		"Node %q has not restored the sandbox yet. Unless it is fetching a large snapshot, check its paddock-node pod. "+
			"Find that pod with `kubectl get pods -A --field-selector spec.nodeName=%[1]s`.", pod.Spec.NodeName)
}
