package podspec

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
)

// annotationBuild holds a savable pod's Build, as JSON. The controller's cache has no pod specs.
const annotationBuild = api.PaddockPrefix + "build"

const (
	mountPrefix   = "dev.gvisor.spec.mount."
	maxVolumeName = 63 - len(mountPrefix+".options")
)

// Build is what a pod must have in common with the one whose memory it takes over.
type Build struct {
	SpecDigest       string `json:"spec"`
	GuestImage       string `json:"guest,omitempty"`
	GuestImageVolume bool   `json:"imageVolume,omitempty"`
}

// BuildOf returns false for a pod that was not made to be saved.
func BuildOf(pod *corev1.Pod) (build Build, savable bool) {
	err := json.Unmarshal([]byte(pod.Annotations[annotationBuild]), &build)
	return build, err == nil
}

// SpecDigest changes with anything in a Sandbox that a restored process could not follow.
// Snapshots hold it, so it must stay the same from one release to the next.
func SpecDigest(sandbox *agents.Sandbox) string {
	text, _ := json.Marshal(sandbox.Spec.PodTemplate.Spec)
	return naming.Digest(sandbox.Annotations[api.AnnotationGuest] + string(text))
}

// WhyUnsavable returns what keeps every pod of a Sandbox from being saved, or "".
func (s Settings) WhyUnsavable(sandbox *agents.Sandbox) string {
	spec := sandbox.Spec.PodTemplate.Spec
	s.Runtimes.applyDefault(&spec)
	switch kind := s.Runtimes.KindOf(spec.RuntimeClassName); {
	case kind != GVisor:
		return "The pod runs on " + string(kind) + ", and only gVisor can save memory."
	case !s.MemorySleep:
		return "Memory sleep is off in this release. An operator can set global.sleep.memory=true."
	case len(spec.Containers) != 1 || len(spec.InitContainers) > 0:
		return "The pod has several containers, or init containers."
	}
	for _, mount := range spec.Containers[0].VolumeMounts {
		if (mount.SubPath != "" || mount.SubPathExpr != "") && slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.EmptyDir != nil }) {
			return "The pod mounts a subPath of an emptyDir, whose files would not be saved."
		}
	}
	if slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil && len(v.Name) > maxVolumeName }) {
		return fmt.Sprintf("An emptyDir has a name of over %d characters, which gVisor's annotations have no room for.", maxVolumeName)
	}
	if slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
		return "The pod has an ephemeral volume, whose files would not be saved."
	}
	return ""
}

// MakeSavable moves a built pod's emptyDirs inside gVisor, where a checkpoint includes them.
func (s Settings) MakeSavable(pod *corev1.Pod, sandbox *agents.Sandbox) {
	build := Build{SpecDigest: SpecDigest(sandbox)}
	if sandbox.Annotations[api.AnnotationGuest] == api.GuestInject {
		build.GuestImage, build.GuestImageVolume = s.Guest.Image, s.Guest.ImageVolume
	}
	text, _ := json.Marshal(build)
	pod.Annotations[annotationBuild], pod.Annotations[sleepwire.AnnotationHint] = string(text), sleepwire.HintSavable
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir == nil {
			continue
		}
		// gVisor ties a volume on disk to the first container that mounts it, and a restored pod has no init container.
		if volume.Name == guestName {
			volume.EmptyDir.Medium = corev1.StorageMediumMemory
		}
		prefix, kind := mountPrefix+volume.Name, "bind"
		if volume.EmptyDir.Medium == corev1.StorageMediumMemory {
			kind = "tmpfs"
		}
		pod.Annotations[prefix+".share"], pod.Annotations[prefix+".type"], pod.Annotations[prefix+".options"] = "pod", kind, "rw,rprivate"
	}
}

// StartFrom makes a savable pod take over a snapshot's processes instead of starting its own.
func StartFrom(pod *corev1.Pod, snapshot *v1alpha1.SandboxSnapshot, stored bool, network Network) {
	pod.Annotations[sleepwire.AnnotationHint], pod.Annotations[sleepwire.AnnotationRestore] = sleepwire.HintRestore, snapshot.Name
	if network.Checked {
		pod.Annotations[sleepwire.AnnotationFenceCheck] = network.Egress
	}
	spec, container := &pod.Spec, &pod.Spec.Containers[0]
	// The kubelet could only restart it cold, without a word. The controller replaces the pod instead.
	spec.InitContainers, spec.RestartPolicy = nil, corev1.RestartPolicyNever
	spec.ReadinessGates = append(spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: sleepwire.ConditionRestored})
	if container.Lifecycle != nil {
		container.Lifecycle.PostStart = nil
	}
	// A slow download must not be taken for a container that fails to start.
	if container.StartupProbe == nil {
		container.StartupProbe = container.LivenessProbe.DeepCopy()
	}
	if container.StartupProbe != nil {
		container.StartupProbe.FailureThreshold, container.StartupProbe.InitialDelaySeconds = math.MaxInt32, 0
	}
	place(spec, snapshot.Status.Origin.NodeName, stored)
}

// RestoresFrom returns the name of the snapshot that a pod was made to start from, or "".
func RestoresFrom(pod metav1.Object) string { return pod.GetAnnotations()[sleepwire.AnnotationRestore] }

// place sends a pod to the node that has its snapshot or, if the store has one too, to any that can restore it.
func place(spec *corev1.PodSpec, node string, stored bool) {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	affinity := spec.Affinity.NodeAffinity
	origin := corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	if stored {
		if spec.NodeSelector == nil {
			spec.NodeSelector = map[string]string{}
		}
		spec.NodeSelector[api.LabelMemorySleep] = "true"
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{origin}}})
		return
	}
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
	}
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		terms[i].MatchFields = append(terms[i].MatchFields, origin)
	}
}
