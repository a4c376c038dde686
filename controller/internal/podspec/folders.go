package podspec

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

const (
	// stateVolume is the guest's own emptyDir, which outlives its container.
	stateVolume = "paddock-state"
	stateDir    = "/.paddock-state"
	// workFolderKey is the key of a work folder that is not on a volume. It cannot clash with a volume's name, which
	// has no dot.
	workFolderKey = "work.folder"
)

// GracePeriod returns the seconds that a pod of this spec gets to stop, apart from any time to be saved.
func GracePeriod(spec *corev1.PodSpec) int64 {
	return ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
}

// keepFolders makes the guest keep a terminating pod alive until its files are saved, and returns the guest's flags for
// that.
func (s Settings) keepFolders(pod *corev1.Pod) []string {
	spec, container := &pod.Spec, &pod.Spec.Containers[0]
	spec.Volumes = append(spec.Volumes, emptyDir(stateVolume))
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: stateVolume, MountPath: stateDir})
	addPodUID(container)
	container.Env = append(container.Env,
		corev1.EnvVar{Name: guestwire.EnvAuthority, Value: s.Authority}, fieldVariable(guestwire.EnvNode, "spec.nodeName"))

	tolerateNodeOutage(spec)
	grace := GracePeriod(spec)
	spec.TerminationGracePeriodSeconds = new(grace + int64(s.DrainTime.Seconds()))
	// A container that fails a probe is restarted in the same pod, so there is no save to wait for.
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.StartupProbe} {
		if probe != nil && probe.TerminationGracePeriodSeconds == nil {
			probe.TerminationGracePeriodSeconds = new(max(grace, 1))
		}
	}

	flags := []string{"--state-dir", stateDir, "--stop-grace", fmt.Sprintf("%ds", grace)}
	keys, folders := foldersOf(spec)
	for _, key := range keys {
		flags = append(flags, "--keep", key+"="+folders[key])
	}
	pod.Annotations[sleepwire.AnnotationFolders] = strings.Join(keys, ",")
	return flags
}

// foldersOf returns the keys of the folders that a pod's guest keeps, in the order of their mounts, and the path for each.
func foldersOf(spec *corev1.PodSpec) (keys []string, folders map[string]string) {
	folders, container := map[string]string{}, &spec.Containers[0]
	for _, mount := range writableEmptyDirs(spec, container) {
		key := mount.Name
		if subPath := mount.SubPath + mount.SubPathExpr; subPath != "" {
			key += "." + naming.Digest(subPath)[:8]
		}
		if folders[key] == "" {
			keys, folders[key] = append(keys, key), path.Join("/", mount.MountPath)
		}
	}
	if folder := worksOnRootFileSystem(container); folder != "" {
		keys, folders[workFolderKey] = append(keys, workFolderKey), folder
	}
	return keys, folders
}

// DroppedFolders returns the paths of the saved folders that a Sandbox's next pod has no place for.
func DroppedFolders(sandbox *agents.Sandbox, saved map[string]string) (paths []string) {
	if !HasGuest(sandbox) {
		return nil // No files are restored at all, so the snapshot is kept.
	}
	spec := sandbox.Spec.PodTemplate.Spec.DeepCopy()
	attachVolumes(spec, sandbox)
	workDir(spec, &spec.Containers[0])
	mountWorkFolder(spec)
	_, folders := foldersOf(spec)
	// The node restores each folder from the archive with the same key. A folder with no such archive gets the files
	// that were saved at its path.
	var takenOver []string
	for key, folder := range folders {
		if saved[key] == "" {
			takenOver = append(takenOver, folder)
		}
	}
	for key, folder := range saved {
		if volume, _, isSubPath := strings.Cut(key, "."); isSubPath && key != workFolderKey && saved[volume] != "" {
			continue // Its files are saved and restored with the whole volume.
		}
		if key != stateVolume && folders[key] == "" && !slices.Contains(takenOver, folder) {
			paths = append(paths, folder)
		}
	}
	slices.Sort(paths)
	return paths
}

// tolerateNodeOutage keeps a pod on a node that stops answering. Kubernetes would otherwise evict it after five
// minutes, and a node that came back from a reboot would delete the files instead of restarting the pod.
func tolerateNodeOutage(spec *corev1.PodSpec) {
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == taint }) {
			spec.Tolerations = append(spec.Tolerations,
				corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
		}
	}
}

// limitFlags tells the guest the limits past which the kubelet or the kernel would end the whole sandbox.
func limitFlags(spec *corev1.PodSpec, container *corev1.Container) (flags []string) {
	// The kubelet fills these in, because a LimitRange may set limits that the template lacks.
	for _, limit := range []struct{ flag, variable, resource string }{
		{"--memory-limit", "PADDOCK_MEMORY_LIMIT", "limits.memory"},
		{"--disk-limit", "PADDOCK_DISK_LIMIT", "limits.ephemeral-storage"},
	} {
		source := &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: limit.resource}}
		container.Env = append(container.Env, corev1.EnvVar{Name: limit.variable, ValueFrom: source})
		flags = append(flags, limit.flag, "$("+limit.variable+")")
	}
	for _, mount := range writableEmptyDirs(spec, container) {
		volume := emptyDirNamed(spec, mount.Name)
		// A folder with the limit 0 has none of its own, but counts towards the pod's.
		if size := ptr.Deref(volume.SizeLimit, resource.Quantity{}); volume.Medium == corev1.StorageMediumDefault {
			flags = append(flags, "--folder-limit", fmt.Sprintf("%s=%d", path.Join("/", mount.MountPath), size.Value()))
		}
	}
	return flags
}

func writableEmptyDirs(spec *corev1.PodSpec, container *corev1.Container) []corev1.VolumeMount {
	return slices.DeleteFunc(slices.Clone(container.VolumeMounts), func(mount corev1.VolumeMount) bool {
		return mount.ReadOnly || emptyDirNamed(spec, mount.Name) == nil
	})
}

func emptyDirNamed(spec *corev1.PodSpec, name string) *corev1.EmptyDirVolumeSource {
	for _, volume := range spec.Volumes {
		if volume.Name != name {
			continue
		}
		// The API server makes an emptyDir of a volume that names no source.
		if volume.VolumeSource == (corev1.VolumeSource{}) {
			return &corev1.EmptyDirVolumeSource{}
		}
		return volume.EmptyDir
	}
	return nil
}

// addPodUID gives the guest its pod's UID, once.
func addPodUID(container *corev1.Container) {
	container.Env = slices.DeleteFunc(container.Env, func(e corev1.EnvVar) bool { return e.Name == egresswire.EnvPodUID })
	container.Env = append(container.Env, fieldVariable(egresswire.EnvPodUID, "metadata.uid"))
}

func fieldVariable(name, field string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}}}
}
