// Package podspec builds the pod that a Sandbox runs.
package podspec

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/internal/kube/podname"
)

// Settings are the release's choices for every sandbox.
type Settings struct {
	ClusterDomain string
	Runtimes      Runtimes
	Seccomp       Seccomp
	Guest         Guest
	// FileSleep means that the node agents save and restore files, and MemorySleep that they do the same for memory.
	FileSleep, MemorySleep bool
	// DrainTime is how long a pod that is being deleted waits to be saved.
	DrainTime time.Duration
	// Authority is the certificate, in PEM, by which guests know their node's agent.
	Authority string
	// UniquePodNames is for a CNI that would let pods with like names share their network rules.
	UniquePodNames bool
	// SharedLabels leaves per-sandbox labels off pods, for a CNI that allocates an identity for each distinct set of
	// labels.
	SharedLabels bool

	// noWorkVolume is set when restoring the memory of a pod that had no work volume.
	noWorkVolume bool
	// savedGuestPort is set when restoring memory, because the restored guest still listens on its old port.
	savedGuestPort int32
}

// Build returns a Sandbox's pod, or the Problem that keeps it from having one.
func (s Settings) Build(sandbox *agents.Sandbox, namespace *corev1.Namespace, network Network) (*corev1.Pod, error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       sandbox.Namespace,
			Name:            s.PodName(sandbox),
			OwnerReferences: []metav1.OwnerReference{OwnedBy(sandbox)},
		},
		Spec: *sandbox.Spec.PodTemplate.Spec.DeepCopy(),
	}
	s.Runtimes.applyDefault(&pod.Spec)
	if why := s.refusal(sandbox.Spec.PodTemplate.Metadata, &pod.Spec, namespace); why != "" {
		return nil, kubestatus.Problemf(api.ReasonRefused, "%s", why)
	}
	if pod.Name != sandbox.Name && pod.Spec.Hostname == "" && len(validation.IsDNS1123Label(sandbox.Name)) == 0 {
		pod.Spec.Hostname = sandbox.Name
	}
	s.SyncMetadata(&pod.ObjectMeta, sandbox, network.Fence)
	attachVolumes(&pod.Spec, sandbox)
	closeByDefault(&pod.Spec)
	s.Seccomp.confine(pod, s.Runtimes.KindOf(pod.Spec.RuntimeClassName))
	network.wire(pod, s.ClusterDomain, sandbox.Annotations[api.AnnotationGuest] == api.GuestInject)
	trustOwnFolders(&pod.Spec, HasGuest(sandbox))
	if err := s.injectGuest(pod, sandbox, network); err != nil {
		return nil, err
	}
	s.markSavable(pod, sandbox)
	return pod, nil
}

// PodName returns the name that a Sandbox's next pod gets.
func (s Settings) PodName(sandbox *agents.Sandbox) string {
	if s.UniquePodNames {
		return podname.Unique(sandbox)
	}
	return sandbox.Name
}

func closeByDefault(spec *corev1.PodSpec) {
	if spec.AutomountServiceAccountToken == nil {
		spec.AutomountServiceAccountToken = new(false)
	}
	// Service links would list the namespace's Services in the environment.
	if spec.EnableServiceLinks == nil {
		spec.EnableServiceLinks = new(false)
	}
	for _, container := range containersOf(spec) {
		dropRawSockets(container)
	}
}

func containersOf(spec *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// OwnedBy returns the reference that puts an object under a Sandbox's control.
func OwnedBy(sandbox *agents.Sandbox) metav1.OwnerReference {
	return *metav1.NewControllerRef(sandbox, agents.GroupVersion.WithKind("Sandbox"))
}

// VolumeName returns the name of the PersistentVolumeClaim for one of a Sandbox's volumes.
func VolumeName(sandbox *agents.Sandbox, volume *agents.VolumeClaimTemplate) string {
	return volume.Metadata.Name + "-" + sandbox.Name
}

func attachVolumes(spec *corev1.PodSpec, sandbox *agents.Sandbox) {
	for _, volume := range sandbox.Spec.VolumeClaimTemplates {
		name := volume.Metadata.Name
		spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: VolumeName(sandbox, &volume)},
		}})
	}
}
