package snapshot

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
)

// AbilityOf returns what can be saved of a Sandbox's pod while it runs.
func AbilityOf(settings podspec.Settings, sandbox *agents.Sandbox, pod *corev1.Pod, node kubeapi.NodeState) lifecycle.Ability {
	ability := lifecycle.Ability{HasGuest: podspec.HasGuest(sandbox), WhyNotMemory: settings.WhyNotMemory(sandbox)}
	if !podspec.KeepsFiles(pod) || !settings.FileSleep {
		ability.WhyNotFiles = cmp.Or(settings.WhyNotFiles(sandbox),
			"The pod's guest was started without the means to hand its files over.")
	}
	switch {
	case ability.WhyNotMemory != "":
	case !podspec.KeepsMemory(pod):
		ability.WhyNotMemory = "The pod started before memory sleep was turned on for it."
	case podspec.BuildOf(pod).SpecDigest != podspec.SpecDigest(sandbox):
		ability.WhyNotMemory = "The podTemplate has changed since the pod started, so its memory cannot be restored."
	case pod.Spec.NodeName != "" && !node.KeepsMemory:
		ability.WhyNotMemory = fmt.Sprintf("Node %q lacks the label %s=true, which says that it has the runsc wrapper.",
			pod.Spec.NodeName, api.LabelMemorySleep)
	}
	return ability
}

// MainContainer returns the status of a Sandbox's first container, which is empty until the kubelet reports it.
func MainContainer(sandbox *agents.Sandbox, pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if containers := sandbox.Spec.PodTemplate.Spec.Containers; len(containers) > 0 && status.Name == containers[0].Name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// Running reports whether a pod has anything to save. That includes a container that has not passed its startup probe
// yet, if it was restored or its guest keeps its files.
func Running(sandbox *agents.Sandbox, pod *corev1.Pod) bool {
	main := MainContainer(sandbox, pod)
	return main.State.Running != nil && (ptr.Deref(main.Started, false) || podspec.RestoresFrom(pod) != "" || podspec.KeepsFiles(pod))
}
