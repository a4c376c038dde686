package podspec

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// Restore says what a new pod takes over from a snapshot.
type Restore struct {
	Snapshot *v1alpha1.SandboxSnapshot
	// Memory means the processes as well as the files.
	Memory bool
	// PinImage runs the image that was saved, whatever its tag means by now.
	PinImage bool
	// UnfitNodes cannot restore that memory.
	UnfitNodes []string
}

// BuildFrom is Build for a pod that starts from a snapshot.
func (s Settings) BuildFrom(
	from Restore, sandbox *agents.Sandbox, namespace *corev1.Namespace, network Network,
) (*corev1.Pod, error) {
	status := &from.Snapshot.Status
	if from.Memory {
		// Use the guest image that was saved, not the release's, because the saved memory maps that exact program.
		s.Guest.Image, s.Guest.ImageVolume = status.Origin.GuestImage, status.Origin.GuestImageVolume
		s.savedGuestPort = cmp.Or(status.Origin.GuestPort, routerwire.DefaultPort)
		// A pod must have the very mounts that were saved, and format 1 has no state volume.
		s.FileSleep = status.Origin.Contents.HasFiles()
		s.noWorkVolume = status.Origin.Folders[workVolume] == ""
	}
	pod, err := s.Build(sandbox, namespace, network)
	if err != nil {
		return nil, err
	}
	spec, container, build := &pod.Spec, &pod.Spec.Containers[0], BuildOf(pod)
	pod.Annotations[sleepwire.AnnotationRestore] = from.Snapshot.Name
	spec.ReadinessGates = append(spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: sleepwire.ConditionRestored})
	// A slow download must not be taken for a container that fails to start.
	if container.StartupProbe == nil {
		container.StartupProbe = container.LivenessProbe.DeepCopy()
	}
	if container.StartupProbe != nil {
		container.StartupProbe.FailureThreshold, container.StartupProbe.InitialDelaySeconds = math.MaxInt32, 0
	}
	if from.PinImage && status.Image != "" {
		pinImage(container, status.Image)
		build.Pinned = true
	}
	PreferNode(spec, status.Holder()) // Any other node fetches a copy of the snapshot.
	if from.Memory {
		takeOverMemory(pod, network, from.UnfitNodes)
		pod.Annotations[sleepwire.AnnotationRunsc] = status.Runtime.Runsc
	} else {
		container.Command = slices.Insert(container.Command, 2, "--await-files")
		skipSeed(pod, status.Origin.Folders)
	}
	if !status.Origin.Contents.HasFiles() {
		moveEmptyDirsIntoGVisor(pod)
		build.FilesApart = false
	}
	build.mark(pod)
	return pod, nil
}

// RestoresFrom returns the name of the snapshot that a pod was made to start from, or "".
func RestoresFrom(pod *corev1.Pod) string { return pod.Annotations[sleepwire.AnnotationRestore] }

// RestoresMemory reports whether a pod was made to take over a snapshot's processes.
func RestoresMemory(pod *corev1.Pod) bool {
	return pod.Annotations[sleepwire.AnnotationHint] == sleepwire.HintRestore
}

// NeverRestarts reports whether the kubelet will not restart a pod's container, whatever its template says.
func NeverRestarts(pod *corev1.Pod) bool { return RestoresMemory(pod) && !BuildOf(pod).FilesApart }

// pinImage takes a container status's imageID.
func pinImage(container *corev1.Container, imageID string) {
	container.Image = strings.TrimPrefix(imageID, "docker-pullable://")
	// An image that came from no registry has only an ID, which cannot be pulled.
	if !strings.Contains(container.Image, "@") {
		container.ImagePullPolicy = corev1.PullNever
	}
}

func takeOverMemory(pod *corev1.Pod, network Network, unfitNodes []string) {
	pod.Annotations[sleepwire.AnnotationHint] = sleepwire.HintRestore
	spec := &pod.Spec
	if network.Checked {
		pod.Annotations[sleepwire.AnnotationFenceCheck] = network.Egress
		spec.Containers[0].Env = append(spec.Containers[0].Env, corev1.EnvVar{Name: egresswire.EnvFenceCheck, Value: network.Egress})
	}
	spec.InitContainers = nil
	if hooks := spec.Containers[0].Lifecycle; hooks != nil {
		hooks.PostStart = nil
	}
	if spec.NodeSelector == nil {
		spec.NodeSelector = map[string]string{}
	}
	spec.NodeSelector[api.LabelMemorySleep] = "true"
	// Naming the nodes to avoid, and not those to use, lets an autoscaler add one that fits.
	affinity := spec.Affinity.NodeAffinity
	for _, node := range unfitNodes {
		if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
			affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
		}
		terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		for i := range terms {
			terms[i].MatchFields = append(terms[i].MatchFields, byName(corev1.NodeSelectorOpNotIn, node))
		}
	}
}

// moveEmptyDirsIntoGVisor gives a pod the shape that a format 1 snapshot was saved in.
func moveEmptyDirsIntoGVisor(pod *corev1.Pod) {
	// A container restart would silently lose the files, so the controller replaces the pod instead.
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir == nil {
			continue
		}
		// gVisor ties a volume on disk to the first container that mounts it, and a restored pod has no init container.
		if volume.Name == guestName {
			volume.EmptyDir.Medium = corev1.StorageMediumMemory
		}
		prefix, kind := "dev.gvisor.spec.mount."+volume.Name, "bind"
		if volume.EmptyDir.Medium == corev1.StorageMediumMemory {
			kind = "tmpfs"
		}
		pod.Annotations[prefix+".share"], pod.Annotations[prefix+".type"], pod.Annotations[prefix+".options"] = "pod", kind, "rw,rprivate"
	}
}

// PreferNode sends a pod to a node, if it can go there.
func PreferNode(spec *corev1.PodSpec, node string) {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	affinity := spec.Affinity.NodeAffinity
	term := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{byName(corev1.NodeSelectorOpIn, node)}}
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
		corev1.PreferredSchedulingTerm{Weight: 100, Preference: term})
}

func byName(operator corev1.NodeSelectorOperator, node string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: operator, Values: []string{node}}
}
