package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
)

// status derives the Sandbox's status from what the pass found and the error it ended with.
func (p *pass) status(failure error) agents.SandboxStatus {
	before := &p.sandbox.Status
	status := agents.SandboxStatus{Conditions: slices.Clone(before.Conditions)}
	conditions := report.Conditions{List: &status.Conditions, Generation: p.sandbox.Generation, Now: p.now}
	problem := report.AsProblem(failure)
	if failure != nil && problem == nil && p.quarantine == nil && meta.IsStatusConditionTrue(before.Conditions, api.ConditionReady) && (!p.podsKnown || p.serving()) {
		// A failed API call does not stop a sandbox that is serving. The pass is retried.
		return *before
	}
	if p.running() {
		problem = cmp.Or(problem, p.trouble)
	}

	p.setReady(conditions, problem, failure)
	p.setSuspended(conditions)
	p.setScheduled(conditions)
	p.setFinished(conditions)
	p.setIsolated(conditions)
	p.setPolicyMissing(conditions)
	p.setAsleep(conditions)
	p.setMemoryKept(conditions)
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
	if pod := p.pod(); pod != nil && p.running() {
		status.NodeName = pod.Spec.NodeName
		// The address of a pod that is gone may be another's already.
		if pod.DeletionTimestamp == nil && !finished(pod) && (p.trouble == nil || p.trouble.Reason != api.ReasonNodeLost) {
			for _, address := range pod.Status.PodIPs {
				status.PodIPs = append(status.PodIPs, address.IP)
			}
		}
	}
	return status
}

// pod returns the Sandbox's pod if it has exactly one.
func (p *pass) pod() *corev1.Pod {
	if len(p.pods) != 1 {
		return nil
	}
	return &p.pods[0]
}

func (p *pass) running() bool {
	return !p.expired() && !p.stopped() && p.wakefulness != asleep
}

func (p *pass) serving() bool {
	pod := p.pod()
	return p.running() && pod != nil && pod.DeletionTimestamp == nil && podReady(pod) && p.trouble == nil
}

func (p *pass) setReady(c report.Conditions, problem *report.Problem, failure error) {
	switch pod := p.pod(); {
	case p.expired():
		_, why := p.end()
		c.NotReady(api.ReasonSandboxExpired, why)
	case p.quarantine != nil:
		c.NotReady(api.ReasonQuarantined, p.quarantineMessage())
	case p.sandbox.Spec.Suspended():
		c.NotReady(api.ReasonSandboxSuspended, "The sandbox is suspended. To resume it, set operatingMode to Running and replicas to 1.")
	case p.wakefulness == asleep:
		c.NotReady(api.ReasonAsleep, asleepMessage)
	case len(p.pods) > 1:
		c.NotReady(api.ReasonMultiplePods, fmt.Sprintf("The sandbox controls %d pods. Delete all but one.", len(p.pods)))
	case problem != nil && problem.Reason == api.ReasonInvalidConfiguration:
		c.NotReady(api.ReasonInvalidConfiguration, problem.Message)
	case problem != nil:
		c.NotReady(api.ReasonDependenciesNotReady, problem.Message)
	case failure != nil:
		c.NotReady(api.ReasonReconcilerError, "Retrying after: "+failure.Error())
	case p.wakefulness == waking:
		c.NotReady(api.ReasonWaking, "The sandbox is waking.")
	case pod == nil:
		c.NotReady(api.ReasonDependenciesNotReady, "The pod does not exist yet.")
	case p.replaces(pod):
		c.NotReady(api.ReasonDependenciesNotReady, ending(pod)+" It will be replaced.")
	case pod.DeletionTimestamp != nil:
		c.NotReady(api.ReasonPodTerminating, "The pod is being deleted. A new one starts when it is gone.")
	case finished(pod):
		c.NotReady(finishReason(pod), ending(pod))
	case !podReady(pod):
		c.NotReady(api.ReasonDependenciesNotReady, "The pod is not ready yet.")
	default:
		c.Set(api.ConditionReady, metav1.ConditionTrue, api.ReasonDependenciesReady, "The pod is ready.")
	}
}

func (p *pass) setSuspended(c report.Conditions) {
	set := func(status metav1.ConditionStatus, reason, message string) {
		c.Set(api.ConditionSuspended, status, reason, message)
	}
	switch {
	case !p.sandbox.Spec.Suspended():
		set(metav1.ConditionFalse, api.ReasonNotSuspended, "")
	case !p.podsKnown:
		set(metav1.ConditionUnknown, api.ReasonPodStateUnknown, "The pod could not be read.")
	case len(p.pods) > 0 && p.memoryIs(api.ReasonSaveFailed):
		set(metav1.ConditionFalse, api.ReasonSaveFailed, "The pod's memory could not be saved, so it keeps running. See the MemoryKept condition.")
	case len(p.pods) > 0:
		set(metav1.ConditionFalse, api.ReasonPodTerminating, "The pod is stopping.")
	case p.stranger != nil:
		set(metav1.ConditionFalse, api.ReasonPodNotOwned, "A pod has the sandbox's name but is not the sandbox's, so it is left running.")
	default:
		set(metav1.ConditionTrue, api.ReasonPodTerminated, "The pod is gone. Volumes are kept.")
	}
}

func (p *pass) setScheduled(c report.Conditions) {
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
func (p *pass) setFinished(c report.Conditions) {
	pod := p.pod()
	switch {
	case !p.running() || !p.podsKnown || (pod != nil && pod.DeletionTimestamp != nil):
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
