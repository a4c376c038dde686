package podspec

import (
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	guestName = "paddock-guest"
	guestDir  = "/.paddock"
	guestPath = guestwire.Program
	// guestUser is the user of the guest's image.
	guestUser = 65532
	// defaultWorkDir is the work folder of a container that names no workingDir.
	defaultWorkDir = "/workspace"
)

// Guest says how the guest gets into a pod.
type Guest struct {
	Image string
	// PullSecrets are added to the pod. They have to exist in its namespace.
	PullSecrets []string
	// ImageVolume mounts the image itself. Otherwise an init container copies the program.
	ImageVolume bool
}

func (s Settings) injectGuest(pod *corev1.Pod, sandbox *agents.Sandbox, network Network) error {
	spec := &pod.Spec
	mode, set := sandbox.Annotations[api.AnnotationGuest]
	if !set || len(spec.Containers) == 0 {
		return nil
	}
	if mode != api.GuestInject {
		return kubestatus.Problemf(api.ReasonInvalidConfiguration,
			"The annotation %s is %q. Set it to %q, or remove it if the image has its own server.", api.AnnotationGuest, mode,
			api.GuestInject)
	}
	container := &spec.Containers[0]
	if len(container.Command) == 0 && len(container.Args) > 0 {
		return kubestatus.Problemf(api.ReasonInvalidConfiguration,
			"Container %q has args but no command, and the guest replaces the image's entrypoint. Add the entrypoint as command.",
			container.Name)
	}

	command := []string{guestPath, "serve", "--root", workDir(spec, container), "--port", strconv.Itoa(int(s.guestPort()))}
	if network.Checked {
		command = append(command, s.Guest.checkFence(spec, container, network.Egress)...)
	}
	var toSeed string
	if !s.noWorkVolume {
		toSeed = mountWorkFolder(spec)
	}
	command = append(command, limitFlags(spec, container)...)
	if s.WhyNotFiles(sandbox) == "" {
		command = append(command, s.keepFolders(pod)...)
	}
	if len(container.Command) > 0 {
		command = slices.Concat(command, []string{"--"}, container.Command)
	} else {
		redirectProbes(container, s.guestPort())
	}
	// Restart a pod that runs only the guest, because the kubelet deletes the emptyDirs of a pod that has ended. Never
	// exists to keep the template's own programs from running twice, and this pod has none.
	if spec.RestartPolicy == corev1.RestartPolicyNever && RunsOnlyGuest(sandbox) {
		spec.RestartPolicy = corev1.RestartPolicyOnFailure
	}
	container.Command = command
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: guestName, MountPath: guestDir, ReadOnly: true})
	if readyWithGuest(pod, sandbox) {
		pod.Annotations[podstate.AnnotationAnnounce] = "true"
	}
	publishGuestPort(pod, s.guestPort())
	if container.TerminationMessagePolicy == "" {
		container.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	}
	s.Guest.deliver(spec, container)
	if toSeed != "" {
		spec.InitContainers = append(spec.InitContainers, seeder(container, toSeed))
	} else if mount, below := workDirBelowVolume(spec); below != "" {
		spec.InitContainers = append(spec.InitContainers, folderMaker(spec, mount, below))
	}
	seedVolumes(spec)
	return nil
}

// readyWithGuest reports whether a pod can count as ready as soon as its guest tells the node's agent that it serves. A
// sandbox with a Service cannot, because a Service follows only the kubelet's readiness.
func readyWithGuest(pod *corev1.Pod, sandbox *agents.Sandbox) bool {
	spec, container := &pod.Spec, &pod.Spec.Containers[0]
	return KeepsFiles(pod) && len(spec.Containers) == 1 && len(sandbox.Spec.PodTemplate.Spec.InitContainers) == 0 &&
		len(spec.ReadinessGates) == 0 &&
		container.StartupProbe == nil && container.ReadinessProbe == nil && !ptr.Deref(sandbox.Spec.Service, ownership.Bare(sandbox))
}

// RunsOnlyGuest reports whether a Sandbox's template starts no program of its own, so that only a crash ends its pod.
func RunsOnlyGuest(sandbox *agents.Sandbox) bool {
	spec := &sandbox.Spec.PodTemplate.Spec
	return HasGuest(sandbox) && len(spec.Containers) == 1 && len(spec.InitContainers) == 0 && len(spec.Containers[0].Command) == 0
}

// workDir returns the guest's root, and gives it a volume if the container named none.
func workDir(spec *corev1.PodSpec, container *corev1.Container) string {
	if container.WorkingDir != "" {
		return container.WorkingDir
	}
	if !slices.ContainsFunc(container.VolumeMounts,
		func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == defaultWorkDir }) {
		const name = "paddock-workspace"
		spec.Volumes = append(spec.Volumes, emptyDir(name))
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: defaultWorkDir})
	}
	return defaultWorkDir
}

func (g Guest) deliver(spec *corev1.PodSpec, container *corev1.Container) {
	for _, name := range g.PullSecrets {
		if secret := (corev1.LocalObjectReference{Name: name}); !slices.Contains(spec.ImagePullSecrets, secret) {
			spec.ImagePullSecrets = append(spec.ImagePullSecrets, secret)
		}
	}
	if g.ImageVolume {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: guestName, VolumeSource: corev1.VolumeSource{
			Image: &corev1.ImageVolumeSource{Reference: g.Image, PullPolicy: corev1.PullIfNotPresent},
		}})
		return
	}
	spec.Volumes = append(spec.Volumes, emptyDir(guestName))
	install := g.Helper(guestName, container.Resources, "install", guestPath)
	install.VolumeMounts = []corev1.VolumeMount{{Name: guestName, MountPath: guestDir}}
	spec.InitContainers = append(spec.InitContainers, install)
}

// checkFence returns the guest's flags for the fence check. If the pod has code that
// the guest does not start, the check also runs as the first init container.
func (g Guest) checkFence(spec *corev1.PodSpec, container *corev1.Container, egress string) []string {
	addPodUID(container)
	execs := func(probe *corev1.Probe) bool { return probe != nil && probe.Exec != nil }
	if len(spec.InitContainers) > 0 || len(spec.Containers) > 1 || container.Lifecycle != nil || execs(container.StartupProbe) {
		check := g.Helper("paddock-fence", container.Resources, "fence", "--egress", egress)
		addPodUID(&check)
		spec.InitContainers = slices.Insert(spec.InitContainers, 0, check)
	}
	return []string{"--egress", egress}
}

// Helper returns a container that runs one of the commands of the guest's program.
// As an init container with the main one's resources, it leaves the pod's quota use and QoS class as they were.
func (g Guest) Helper(name string, resources corev1.ResourceRequirements, args ...string) corev1.Container {
	return corev1.Container{
		Name:                     name,
		Image:                    g.Image,
		ImagePullPolicy:          corev1.PullIfNotPresent,
		Command:                  append([]string{"/" + guestName}, args...),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		Resources:                corev1.ResourceRequirements{Requests: resources.Requests, Limits: resources.Limits},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			RunAsUser:                new(int64(guestUser)),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

func emptyDir(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}
