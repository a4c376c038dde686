package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
)

// quietStart is how long a starting spare may go without a status. Nobody waits for that status, so skipping it saves a
// write.
const quietStart = 10 * time.Second

const asleepMessage = "The sandbox was idle. A request through the router wakes it."

func (p *pass) saveStatus(ctx context.Context, decision lifecycle.Decision, failure error) error {
	before := p.sandbox.Status
	after := p.status(ctx, decision, failure)
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	quietFor := quietStart
	if pod := p.pod(); pod != nil {
		quietFor -= p.now.Sub(pod.CreationTimestamp.Time)
	} else if p.held == "" {
		quietFor -= p.now.Sub(p.sandbox.CreationTimestamp.Time)
	}
	if ownership.Pool(p.sandbox) != nil && len(before.Conditions) == 0 && len(after.PodIPs) == 0 &&
		kubestatus.StuckOn(after.Conditions) == nil && quietFor > 0 {
		p.again(quietFor)
		return nil
	}
	p.sandbox.Status = after
	if err := p.Kube.SaveStatus(ctx, p.sandbox); err != nil {
		return err
	}
	p.announce(decision)
	// Pools and claims record their own Events.
	if ownership.Bare(p.sandbox) {
		p.Events.WarnIfNewlyStuck(p.sandbox, before.Conditions, after.Conditions)
	}
	return nil
}

// status derives the Sandbox's status from what the pass found, what it decided, and the error it ended with.
func (p *pass) status(ctx context.Context, decision lifecycle.Decision, failure error) agents.SandboxStatus {
	phase := decision.Phase
	before := &p.sandbox.Status
	status := agents.SandboxStatus{Conditions: slices.Clone(before.Conditions)}
	conditions := kubestatus.Conditions{List: &status.Conditions, Generation: p.sandbox.Generation, Now: p.now}
	problem := kubestatus.AsProblem(failure)
	if failure != nil && problem == nil && p.quarantine == nil && !decision.NewLoss &&
		meta.IsStatusConditionTrue(before.Conditions, api.ConditionReady) && (!p.podsKnown || p.serving(phase)) {
		// A failed API call does not stop a sandbox that is serving. The pass is retried.
		kept := *before
		kept.Conditions = status.Conditions
		// Public previews must still end at once if the policy no longer allows them.
		if !p.rules.PublicPreviews {
			meta.RemoveStatusCondition(&kept.Conditions, api.ConditionPublicPreviews)
		}
		return kept
	}
	if p.running(phase) {
		problem = cmp.Or(problem, p.trouble)
	}

	p.setAsleep(conditions, phase)
	p.setReady(conditions, phase, problem, failure)
	p.setSuspended(conditions, decision.Files)
	p.setScheduled(conditions)
	p.setFinished(conditions, phase)
	p.setIsolated(conditions)
	p.setPolicyMissing(conditions)
	p.setPublicPreviews(conditions)
	p.setSavable(ctx, conditions)
	p.setOutdated(conditions)
	setRecord(conditions, decision)
	p.setHistory(conditions, phase)
	p.setQuarantined(conditions)
	conditions.Stuck(problem)
	if p.expired() {
		return status
	}

	status.Selector = labels.Set(podspec.Selector(p.sandbox)).String()
	status.Replicas = int32(len(p.pods))
	if p.service != nil {
		status.Service = p.service.Name
		status.ServiceFQDN = fmt.Sprintf("%s.%s.svc.%s", p.service.Name, p.service.Namespace, p.Pods.ClusterDomain)
	}
	if pod := p.pod(); pod != nil && p.running(phase) {
		status.NodeName = pod.Spec.NodeName
		// Publish no IP for a pod that has stopped or is lost, because another pod may have that IP already.
		if pod.DeletionTimestamp == nil && !finished(pod) && (p.trouble == nil || p.trouble.Reason != api.ReasonNodeLost) {
			for _, address := range pod.Status.PodIPs {
				status.PodIPs = append(status.PodIPs, address.IP)
			}
		}
	}
	return status
}

// running reports whether the Sandbox is meant to have a pod.
func (p *pass) running(phase api.Phase) bool { return !p.expired() && !p.stopped() && !asleep(phase) }

func asleep(phase api.Phase) bool { return phase == api.PhaseFallingAsleep || phase == api.PhaseAsleep }

func (p *pass) serving(phase api.Phase) bool {
	pod := p.pod()
	return p.running(phase) && pod != nil && pod.DeletionTimestamp == nil && podstate.Ready(pod) && p.trouble == nil
}

func (p *pass) setAsleep(c kubestatus.Conditions, phase api.Phase) {
	switch {
	case asleep(phase):
		c.Set(api.ConditionAsleep, metav1.ConditionTrue, api.ReasonAsleep, asleepMessage)
	case phase == api.PhaseWaking && (p.snapshot != nil || meta.FindStatusCondition(*c.List, api.ConditionAsleep) != nil):
		c.Set(api.ConditionAsleep, metav1.ConditionFalse, api.ReasonWaking, "")
	default:
		meta.RemoveStatusCondition(c.List, api.ConditionAsleep)
	}
}

func (p *pass) setReady(c kubestatus.Conditions, phase api.Phase, problem *kubestatus.Problem, failure error) {
	switch pod := p.pod(); {
	case p.expired():
		_, why := p.end()
		c.NotReady(api.ReasonSandboxExpired, why)
	case p.quarantine != nil:
		c.NotReady(api.ReasonQuarantined, p.quarantineMessage())
	case p.sandbox.Spec.Suspended():
		c.NotReady(api.ReasonSandboxSuspended, "The sandbox is suspended. To resume it, set operatingMode to Running and replicas to 1.")
	case asleep(phase):
		c.NotReady(api.ReasonAsleep, asleepMessage)
	case len(p.pods) > 1:
		c.NotReady(api.ReasonMultiplePods, fmt.Sprintf("The sandbox controls %d pods. Delete all but one.", len(p.pods)))
	case problem != nil && problem.Reason == api.ReasonInvalidConfiguration:
		c.NotReady(api.ReasonInvalidConfiguration, problem.Message)
	case problem != nil:
		c.NotReady(api.ReasonDependenciesNotReady, problem.Message)
	case failure != nil:
		c.NotReady(api.ReasonReconcilerError, "Retrying after: "+failure.Error())
	case meta.IsStatusConditionFalse(*c.List, api.ConditionAsleep):
		c.NotReady(api.ReasonWaking, cmp.Or(p.held, "The sandbox is waking."))
	case pod == nil:
		c.NotReady(api.ReasonDependenciesNotReady, cmp.Or(p.held, "The pod does not exist yet."))
	case p.replaces(pod):
		c.NotReady(api.ReasonDependenciesNotReady, ending(pod)+" It will be replaced.")
	case pod.DeletionTimestamp != nil || phase == api.PhaseMoving:
		c.NotReady(api.ReasonPodTerminating, "The pod is being deleted. A new one starts when it is gone.")
	case finished(pod):
		c.NotReady(finishReason(pod), ending(pod))
	case !podstate.Ready(pod) || phase != api.PhaseRunning:
		c.NotReady(api.ReasonDependenciesNotReady, "The pod is not ready yet.")
	default:
		c.Set(api.ConditionReady, metav1.ConditionTrue, api.ReasonDependenciesReady, "The pod is ready.")
	}
}

func (p *pass) setSuspended(c kubestatus.Conditions, files lifecycle.Note) {
	set := func(status metav1.ConditionStatus, reason, message string) {
		c.Set(api.ConditionSuspended, status, reason, message)
	}
	switch {
	case !p.sandbox.Spec.Suspended():
		set(metav1.ConditionFalse, api.ReasonNotSuspended, "")
	case !p.podsKnown:
		set(metav1.ConditionUnknown, api.ReasonPodStateUnknown, "The pod could not be read.")
	case len(p.pods) > 0 && files.Reason == api.ReasonSaveFailed:
		set(metav1.ConditionFalse, api.ReasonSaveFailed,
			"The pod could not be saved, so it keeps running. See the FilesKept condition.")
	case len(p.pods) > 0:
		set(metav1.ConditionFalse, api.ReasonPodTerminating, "The pod is stopping.")
	case p.foreignPod != nil:
		set(metav1.ConditionFalse, api.ReasonPodNotOwned,
			"A pod has the sandbox's name but is not the sandbox's, so it is left running.")
	default:
		set(metav1.ConditionTrue, api.ReasonPodTerminated, "The pod is gone. Volumes are kept.")
	}
}

func (p *pass) setScheduled(c kubestatus.Conditions) {
	set := func(status metav1.ConditionStatus, reason, message string) {
		c.Set(api.ConditionPodScheduled, status, reason, message)
	}
	pod := p.pod()
	var scheduled *corev1.PodCondition
	if pod != nil {
		scheduled = podCondition(pod, corev1.PodScheduled)
	}
	switch {
	case p.expired():
		set(metav1.ConditionFalse, api.ReasonSandboxExpired, "")
	case p.podsKnown && len(p.pods) == 0:
		set(metav1.ConditionFalse, api.ReasonPodAbsent, "")
	case scheduled != nil && scheduled.Status == corev1.ConditionTrue:
		set(metav1.ConditionTrue, api.ReasonPodScheduled, "")
	case pod != nil && pod.DeletionTimestamp != nil:
		set(metav1.ConditionFalse, api.ReasonPodTerminating, "")
	case scheduled != nil && scheduled.Reason != "":
		set(metav1.ConditionStatus(scheduled.Status), scheduled.Reason, scheduled.Message)
	default:
		set(metav1.ConditionUnknown, api.ReasonPodSchedulingUnknown, "")
	}
}

// setFinished leaves the condition absent until a pod has ended, and unchanged while there is nothing new to say.
func (p *pass) setFinished(c kubestatus.Conditions, phase api.Phase) {
	pod := p.pod()
	switch {
	case !p.running(phase) || !p.podsKnown || (pod != nil && pod.DeletionTimestamp != nil):
	case pod != nil && finished(pod) && !p.replaces(pod):
		c.Set(api.ConditionFinished, metav1.ConditionTrue, finishReason(pod), ending(pod))
	case meta.FindStatusCondition(*c.List, api.ConditionFinished) != nil:
		c.Set(api.ConditionFinished, metav1.ConditionFalse, api.ReasonNotFinished, "")
	}
}

func finishReason(pod *corev1.Pod) string {
	if pod.Status.Phase == corev1.PodSucceeded {
		return api.ReasonPodSucceeded
	}
	return api.ReasonPodFailed
}

// ending says how a finished pod ended.
func ending(pod *corev1.Pod) string {
	if pod.Status.Phase == corev1.PodSucceeded {
		return "The pod has completed."
	}
	if pod.Status.Reason != "" {
		return strings.TrimSpace(fmt.Sprintf("The pod failed (%s). %s", pod.Status.Reason, pod.Status.Message))
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if problem := diagnoseContainer(&container); problem != nil {
			return "The pod failed. " + problem.Message
		}
	}
	return "The pod failed."
}
