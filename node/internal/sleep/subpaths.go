package sleep

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// keptMounts returns the mount of each kept folder that has one, by key.
func keptMounts(pod *corev1.Pod) map[string]corev1.VolumeMount {
	mounts := map[string]corev1.VolumeMount{}
	for key, folder := range keptPaths(pod) {
		for _, mount := range pod.Spec.Containers[0].VolumeMounts {
			if path.Join("/", mount.MountPath) == folder {
				mounts[key] = mount
			}
		}
	}
	return mounts
}

func isWhole(mount corev1.VolumeMount) bool { return mount.SubPath == "" && mount.SubPathExpr == "" }

// foldersToSave leaves out a subPath of a volume that is kept whole, since the volume's archive has its files.
// A subPathExpr stays, because it may lead elsewhere in the next pod.
func foldersToSave(pod *corev1.Pod) []string {
	mounts := keptMounts(pod)
	return slices.DeleteFunc(keptFolders(pod), func(key string) bool {
		part := mounts[key]
		for _, whole := range mounts {
			if part.SubPath != "" && whole.Name == part.Name && isWhole(whole) && !isHidden(pod, whole, part.SubPath) {
				return true
			}
		}
		return false
	})
}

// isHidden reports whether another mount covers any of a volume's subPath, which its archive then lacks.
func isHidden(pod *corev1.Pod, whole corev1.VolumeMount, subPath string) bool {
	folder := func(parts ...string) string { return path.Join("/", path.Join(parts...)) + "/" }
	root, part := folder(whole.MountPath), folder(whole.MountPath, subPath)
	return slices.ContainsFunc(pod.Spec.Containers[0].VolumeMounts, func(mount corev1.VolumeMount) bool {
		at := folder(mount.MountPath)
		return at != root && strings.HasPrefix(at, root) && (strings.HasPrefix(part, at) || strings.HasPrefix(at, part))
	})
}

// subPathsIn returns the parts of a kept volume that the guest's container also mounts by themselves.
func subPathsIn(pod *corev1.Pod, key string) (subPaths []string) {
	kept, mounted := keptMounts(pod)[key]
	if !mounted || !isWhole(kept) {
		return nil
	}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		if mount.Name == kept.Name && !isWhole(mount) {
			subPaths = append(subPaths, mount.SubPath+mount.SubPathExpr)
		}
	}
	return subPaths
}
