package podspec

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api"
)

const (
	// workVolume makes a workingDir that the template has on no volume writable, and lets it outlive its container.
	workVolume = "paddock-workdir"
	seedName   = "paddock-seed"
	seedDir    = "/.paddock-seed"
)

// mountOfWorkDir returns the innermost mount that holds a container's workingDir, or nil, and the path from there.
func mountOfWorkDir(container *corev1.Container) (innermost *corev1.VolumeMount, below string) {
	folder := path.Join("/", container.WorkingDir) + "/"
	for i, mount := range container.VolumeMounts {
		rest, holds := strings.CutPrefix(folder, path.Join("/", mount.MountPath)+"/")
		if rest = strings.TrimSuffix(rest, "/"); holds && (innermost == nil || len(rest) < len(below)) {
			innermost, below = &container.VolumeMounts[i], rest
		}
	}
	return innermost, below
}

// workDirOnNoVolume returns the container's workingDir if that is on no volume, or else "".
func workDirOnNoVolume(container *corev1.Container) string {
	if mount, _ := mountOfWorkDir(container); container.WorkingDir == "" || mount != nil {
		return ""
	}
	return path.Join("/", container.WorkingDir)
}

// worksOnRootFileSystem is workDirOnNoVolume for a container whose root file system is writable, and "" for any other.
func worksOnRootFileSystem(container *corev1.Container) string {
	if context := container.SecurityContext; context != nil && ptr.Deref(context.ReadOnlyRootFilesystem, false) {
		return ""
	}
	return workDirOnNoVolume(container)
}

// mountWorkFolder gives a workingDir that is on no volume an emptyDir, and returns its path. If it needs none, that is "".
func mountWorkFolder(spec *corev1.PodSpec) string {
	container := &spec.Containers[0]
	folder := workDirOnNoVolume(container)
	if folder == "" || folder == "/" {
		return ""
	}
	spec.Volumes = append(spec.Volumes, emptyDir(workVolume))
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: workVolume, MountPath: folder})
	return folder
}

// hasWorkVolume reports whether a pod was given the work volume. The controller's cache has no pod specs, so it checks
// the pod's Build, and the seed init container for a pod that cannot be saved and so has no Build.
func hasWorkVolume(pod *corev1.Pod) bool {
	return BuildOf(pod).Folders[workVolume] != "" ||
		slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == seedName })
}

// workDirBelowVolume returns the mount of a writable volume that has the workingDir somewhere below its top, and the
// path from there. For any other workingDir that path is "".
func workDirBelowVolume(spec *corev1.PodSpec) (corev1.VolumeMount, string) {
	mount, below := mountOfWorkDir(&spec.Containers[0])
	if mount == nil || mount.ReadOnly ||
		!slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && writable(v.VolumeSource) }) {
		return corev1.VolumeMount{}, ""
	}
	return *mount, below
}

func writable(volume corev1.VolumeSource) bool {
	switch {
	case volume.PersistentVolumeClaim != nil:
		return !volume.PersistentVolumeClaim.ReadOnly
	case volume.CSI != nil:
		return !ptr.Deref(volume.CSI.ReadOnly, false)
	default:
		return volume.EmptyDir != nil || volume.Ephemeral != nil || volume == corev1.VolumeSource{}
	}
}

// seeder returns the init container that fills the work volume with the image's files, which it would hide.
func seeder(main *corev1.Container, folder string) corev1.Container {
	return seedContainer(main, corev1.VolumeMount{Name: workVolume}, folder, seedDir)
}

// folderMaker returns the init container that makes a workingDir inside its volume. The container runtime would make
// it as root, and the container's user could not write there.
//
// A home folder in an emptyDir also gets the image's files, since a user's settings and packages are there.
func folderMaker(spec *corev1.PodSpec, mount corev1.VolumeMount, below string) corev1.Container {
	main, from := &spec.Containers[0], ""
	if emptyDirNamed(spec, mount.Name) != nil && slices.Contains(main.Env, corev1.EnvVar{Name: "HOME", Value: main.WorkingDir}) {
		from = main.WorkingDir
	}
	maker := seedContainer(main, mount, from, path.Join(seedDir, below))
	if mount.SubPathExpr != "" {
		maker.Env, maker.EnvFrom = main.Env, main.EnvFrom
	}
	return maker
}

// seedContainer returns an init container that copies files into a volume. It uses the main container's image, to run
// as the same user, and the guest's program, because the image may have no cp or mkdir.
func seedContainer(main *corev1.Container, volume corev1.VolumeMount, from, to string) corev1.Container {
	volume.MountPath = seedDir
	return corev1.Container{
		Name: seedName, Image: main.Image, ImagePullPolicy: main.ImagePullPolicy,
		Command:                  []string{guestPath, "seed", from, to},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		Resources:                corev1.ResourceRequirements{Requests: main.Resources.Requests, Limits: main.Resources.Limits},
		SecurityContext:          main.SecurityContext.DeepCopy(),
		VolumeMounts:             []corev1.VolumeMount{{Name: guestName, MountPath: guestDir, ReadOnly: true}, volume},
	}
}

// seedVolumes has the image's files copied into each emptyDir whose name asks for that. One init container does all the copying.
func seedVolumes(spec *corev1.PodSpec) {
	main := &spec.Containers[0]
	for _, mount := range writableEmptyDirs(spec, main) {
		if !strings.HasPrefix(mount.Name, api.SeededVolumePrefix) || mount.SubPath+mount.SubPathExpr != "" {
			continue
		}
		folder := path.Join("/", mount.MountPath)
		i := slices.IndexFunc(spec.InitContainers, func(c corev1.Container) bool { return c.Name == seedName })
		if i < 0 {
			spec.InitContainers = append(spec.InitContainers, seedContainer(main, mount, folder, seedDir))
			continue
		}
		// The copy comes before a work folder is made inside the volume, since only an empty volume is filled.
		seeder, to := &spec.InitContainers[i], seedDir+"-"+mount.Name
		seeder.Command = slices.Insert(seeder.Command, 2, folder, to)
		seeder.VolumeMounts = append(seeder.VolumeMounts, corev1.VolumeMount{Name: mount.Name, MountPath: to})
	}
}

// skipSeed removes the seed init container if a saved folder is about to replace what it would copy.
func skipSeed(pod *corev1.Pod, saved map[string]string) {
	if slices.Contains(slices.Collect(maps.Values(saved)), BuildOf(pod).Folders[workVolume]) {
		pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers,
			func(c corev1.Container) bool { return c.Name == seedName })
	}
}
