// Package podspec builds the pod that a Sandbox runs.
package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/agents"
)

// Settings are the release's choices for every sandbox.
type Settings struct {
	// RuntimeClass is for pods that name none. Empty leaves them on the nodes' default runtime.
	RuntimeClass string
	Guest        Guest
}

// Build returns a Sandbox's pod, behind the named fence.
func (s Settings) Build(sandbox *agents.Sandbox, fence string) (*corev1.Pod, error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       sandbox.Namespace,
			Name:            sandbox.Name,
			OwnerReferences: []metav1.OwnerReference{OwnedBy(sandbox)},
		},
		Spec: *sandbox.Spec.PodTemplate.Spec.DeepCopy(),
	}
	SyncMetadata(&pod.ObjectMeta, sandbox, fence)
	attachVolumes(&pod.Spec, sandbox)
	s.closeByDefault(&pod.Spec)
	return pod, s.Guest.inject(&pod.Spec, sandbox)
}

func (s Settings) closeByDefault(spec *corev1.PodSpec) {
	if (spec.RuntimeClassName == nil || *spec.RuntimeClassName == "") && s.RuntimeClass != "" {
		spec.RuntimeClassName = new(s.RuntimeClass)
	}
	if spec.AutomountServiceAccountToken == nil {
		spec.AutomountServiceAccountToken = new(false)
	}
	// Service links would list the namespace's Services in the environment.
	if spec.EnableServiceLinks == nil {
		spec.EnableServiceLinks = new(false)
	}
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
