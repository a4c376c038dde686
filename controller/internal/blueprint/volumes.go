package blueprint

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/kube/volumes"
)

// mountVolumes mounts the volumes that a claim's annotation lists in a new Sandbox. It does not check that they exist.
func mountVolumes(sandbox *agents.Sandbox, annotation string) error {
	const reason = api.ReasonVolumeRefused
	mounts, err := volumes.Parse(annotation)
	if err != nil {
		return kubestatus.Problemf(reason, "The annotation %s cannot be used: %v.", api.AnnotationVolumes, err)
	}
	pod := &sandbox.Spec.PodTemplate.Spec
	// A volume can replace the image's programs, so allow one only where the guest already lets a client run anything.
	if len(mounts) > 0 && !podspec.HasGuest(sandbox) {
		return kubestatus.Problemf(reason,
			"Only a template with the annotation %s: %s takes volumes. Claim from a template that has it.", api.AnnotationGuest, api.GuestInject)
	}
	for i, mount := range mounts {
		container := &pod.Containers[0]
		container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(own corev1.VolumeMount) bool {
			return path.Join("/", own.MountPath) == mount.Path && !own.ReadOnly &&
				slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == own.Name && v.EmptyDir != nil })
		})
		for _, own := range container.VolumeMounts {
			if folder := path.Join("/", own.MountPath); volumes.Holds(mount.Path, folder) ||
				(own.ReadOnly && volumes.Holds(folder, mount.Path)) {
				return kubestatus.Problemf(reason,
					"The volume %s cannot be at %s, because the template mounts something at %s. Choose another path.",
					mount.Name, mount.Path, folder)
			}
		}
		name := fmt.Sprint(volumes.PodPrefix, i)
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: mount.Name, ReadOnly: mount.ReadOnly},
		}})
		container.VolumeMounts = append(container.VolumeMounts,
			corev1.VolumeMount{Name: name, MountPath: mount.Path, ReadOnly: mount.ReadOnly})
	}
	// Without this, the kubelet would change the group of every file on the volume at each start.
	if context := pod.SecurityContext; len(mounts) > 0 && context != nil && context.FSGroupChangePolicy == nil {
		context.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	}
	labelVolumeUser(sandbox)
	return nil
}

func labelVolumeUser(sandbox *agents.Sandbox) {
	if len(volumes.In(&sandbox.Spec.PodTemplate.Spec)) > 0 {
		sandbox.Labels[api.LabelHasVolumes] = "true"
	}
}
