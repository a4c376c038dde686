package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// slowStart is how long a pod may be silently Pending before its Events are read.
const slowStart = 4 * time.Second

// The reasons for which the kubelet keeps a container waiting.
var (
	imageFailures = []string{
		"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable",
	}
	startFailures = []string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
)

// diagnose names what holds a pod back, or returns nil for one that is fine or merely starting.
func (p *pass) diagnose(ctx context.Context, pod *corev1.Pod) *kubestatus.Problem {
	if finished(pod) {
		return nil
	}
	if p.Kube.Node(ctx, pod.Spec.NodeName).Lost {
		return kubestatus.Problemf(api.ReasonNodeLost,
			"Node %q is not ready. The sandbox returns with it. If the node is gone for good, delete the Node: "+
				"the sandbox then starts afresh. See `kubectl describe node %[1]s`.", pod.Spec.NodeName)
	}
	if pod.DeletionTimestamp != nil || podstate.Ready(pod) {
		return nil
	}
	if scheduled := podCondition(pod, corev1.PodScheduled); scheduled != nil && scheduled.Status == corev1.ConditionFalse {
		// A new volume takes a moment to bind, which needs nobody's help.
		hasVolumes := len(p.sandbox.Spec.VolumeClaimTemplates) > 0 || p.sandbox.Labels[api.LabelHasVolumes] != ""
		if left := slowStart - p.now.Sub(pod.CreationTimestamp.Time); left > 0 && hasVolumes {
			p.again(left)
			return nil
		}
		return kubestatus.Problemf(api.ReasonUnschedulable, "No node can take the pod: %s", scheduled.Message)
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if problem := diagnoseContainer(&container); problem != nil {
			return withPodCommand(problem, pod, &container)
		}
	}
	if pod.Spec.NodeName != "" && pod.Status.PodIP == "" {
		return p.diagnoseFromEvents(ctx, pod)
	}
	return nil
}

// withPodCommand adds the command that shows more about a container that fails to start. diagnoseContainer leaves it
// out, because its messages also describe losses, which outlast the pod.
func withPodCommand(problem *kubestatus.Problem, pod *corev1.Pod, container *corev1.ContainerStatus) *kubestatus.Problem {
	switch waiting := container.State.Waiting; {
	case problem.Reason != api.ReasonStartFailed:
		return problem
	case waiting != nil && slices.Contains(startFailures, waiting.Reason):
		return problem.Appendf("(see `kubectl describe pod -n %s %s`)", pod.Namespace, pod.Name)
	default:
		return problem.Appendf("An operator can read its output with `kubectl logs -n %s %s -c %s`.",
			pod.Namespace, pod.Name, container.Name)
	}
}

func diagnoseContainer(container *corev1.ContainerStatus) *kubestatus.Problem {
	if waiting := container.State.Waiting; waiting != nil {
		switch {
		case slices.Contains(imageFailures, waiting.Reason):
			return kubestatus.Problemf(api.ReasonImageUnavailable,
				"Container %q cannot get its image %q. Check the name, the tag and the pull secrets. %s: %s",
				container.Name, container.Image, waiting.Reason, waiting.Message)
		case slices.Contains(startFailures, waiting.Reason):
			return kubestatus.Problemf(api.ReasonStartFailed,
				"Container %q cannot start. %s: %s", container.Name, waiting.Reason, waiting.Message)
		}
	}
	exit := container.State.Terminated
	if exit == nil {
		exit = container.LastTerminationState.Terminated
	}
	if exit != nil && !container.Ready && exit.ExitCode == egresswire.ExitCheckFailed && strings.Contains(exit.Message, "fence") {
		return kubestatus.Problemf(api.ReasonFenceCheckFailed, "%s", strings.TrimSpace(exit.Message))
	}
	crashLooping := container.State.Waiting != nil && container.State.Waiting.Reason == "CrashLoopBackOff"
	if exit != nil && !container.Ready && (exit.ExitCode != 0 || crashLooping) {
		return kubestatus.Problemf(api.ReasonStartFailed, "%s", strings.TrimSpace(fmt.Sprintf(
			"Container %q exited with code %d (%s). %s", container.Name, exit.ExitCode, exit.Reason, exit.Message)))
	}
	return nil
}

// diagnoseFromEvents finds what the kubelet reports only in Events, such as a
// runtime that the node lacks or a volume that will not mount.
func (p *pass) diagnoseFromEvents(ctx context.Context, pod *corev1.Pod) *kubestatus.Problem {
	age := p.now.Sub(pod.CreationTimestamp.Time)
	if age < slowStart {
		p.again(slowStart - age)
		return nil
	}
	p.again(min(age/2, time.Minute))
	warnings := slices.DeleteFunc(p.warningsAbout(ctx, pod), func(e corev1.Event) bool { return e.Reason == "FailedScheduling" })
	if len(warnings) == 0 {
		return p.lastStartFailure()
	}
	latest := slices.MaxFunc(warnings, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	hint := ""
	if strings.Contains(latest.Message, "no runtime for") {
		hint = " Install that runtime on the node, or give the RuntimeClass a node selector."
	}
	return kubestatus.Problemf(api.ReasonStartFailed,
		"Node %q cannot start the pod.%s %s: %s (see `kubectl describe pod -n %s %s`)",
		pod.Spec.NodeName, hint, latest.Reason, latest.Message, pod.Namespace, pod.Name)
}

// warningsAbout lists a pod's warning Events, or returns nil if it is rate-limited. The API server decodes every Event
// in the namespace to answer, which is slow where thousands of pods have come and gone. So after a slow response, the
// namespace's Events are not read for a while.
func (p *pass) warningsAbout(ctx context.Context, pod *corev1.Pod) []corev1.Event {
	const slowAnswer, backoffFactor = 100 * time.Millisecond, 20
	if _, backingOff := p.eventsBackoff.Get(pod.Namespace); backingOff || !p.eventReads.TryAccept() {
		return nil
	}
	var events corev1.EventList
	began := time.Now()
	_ = p.Kube.Live.List(ctx, &events, client.InNamespace(pod.Namespace), // A later pass asks again.
		client.MatchingFields{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning})
	if took := time.Since(began); took > slowAnswer {
		p.eventsBackoff.Set(pod.Namespace, true, min(backoffFactor*took, 30*time.Second))
	}
	return events.Items
}

func (p *pass) lastStartFailure() *kubestatus.Problem {
	if last := kubestatus.StuckOn(p.sandbox.Status.Conditions); last != nil && last.Reason == api.ReasonStartFailed {
		return last
	}
	return nil
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return &pod.Status.Conditions[i]
	}
	return nil
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
