package podspec

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	// workVolume lets a workingDir that the template has on no volume outlive its container.
	workVolume = "paddock-workdir"
	seedName   = "paddock-seed"
	seedDir    = "/.paddock-seed"
)

// mountWorkFolder gives such a workingDir an emptyDir, and returns its path. If it needs none, that is "".
func mountWorkFolder(spec *corev1.PodSpec) string {
	container := &spec.Containers[0]
	folder := worksOnRootFileSystem(container)
	if folder != "" {
		spec.Volumes = append(spec.Volumes, emptyDir(workVolume))
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: workVolume, MountPath: folder})
	}
	return folder
}

// seeder returns the init container that fills that emptyDir with the files which it would hide.
// It runs the guest's program, because the image may have no cp.
func seeder(main *corev1.Container, folder string) corev1.Container {
	return corev1.Container{
		Name: seedName, Image: main.Image, ImagePullPolicy: main.ImagePullPolicy,
		Command:                  []string{guestPath, "seed", folder, seedDir},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		Resources:                corev1.ResourceRequirements{Requests: main.Resources.Requests, Limits: main.Resources.Limits},
		SecurityContext:          main.SecurityContext.DeepCopy(),
		VolumeMounts:             []corev1.VolumeMount{{Name: guestName, MountPath: guestDir, ReadOnly: true}, {Name: workVolume, MountPath: seedDir}},
	}
}

// skipSeed spares a pod the copy if a saved folder is about to replace it.
func skipSeed(pod *corev1.Pod, saved map[string]string) {
	if slices.Contains(slices.Collect(maps.Values(saved)), BuildOf(pod).Folders[workVolume]) {
		pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == seedName })
	}
}
