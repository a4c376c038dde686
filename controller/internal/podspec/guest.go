package podspec

import (
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
)

const (
	guestName = "paddock-guest"
	guestDir  = "/.paddock"
	guestPath = guestDir + "/" + guestName
	guestPort = 8888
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

func (g Guest) inject(spec *corev1.PodSpec, sandbox *agents.Sandbox) error {
	mode, set := sandbox.Annotations[api.AnnotationGuest]
	if !set || len(spec.Containers) == 0 {
		return nil
	}
	if mode != api.GuestInject {
		return report.Problemf(api.ReasonInvalidConfiguration,
			"The annotation %s is %q. Set it to %q, or remove it if the image has its own server.", api.AnnotationGuest, mode, api.GuestInject)
	}
	container := &spec.Containers[0]
	if len(container.Command) == 0 && len(container.Args) > 0 {
		return report.Problemf(api.ReasonInvalidConfiguration,
			"Container %q has args but no command, and the guest replaces the image's entrypoint. Add the entrypoint as command.", container.Name)
	}

	command := []string{guestPath, "serve", "--root", workDir(spec, container), "--port", strconv.Itoa(guestPort)}
	if len(container.Command) > 0 {
		command = slices.Concat(command, []string{"--"}, container.Command)
	}
	container.Command = command
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: guestName, MountPath: guestDir, ReadOnly: true})
	if container.StartupProbe == nil {
		// A startup probe stops once it passes, so idle sandboxes cost the kubelet nothing.
		container.StartupProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/", Port: intstr.FromInt32(guestPort)}},
			PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 300,
		}
	}
	if container.TerminationMessagePolicy == "" {
		container.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	}
	g.deliver(spec, container)
	return nil
}

// workDir returns the guest's root, and gives it a volume if the container named none.
func workDir(spec *corev1.PodSpec, container *corev1.Container) string {
	if container.WorkingDir != "" {
		return container.WorkingDir
	}
	if !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == defaultWorkDir }) {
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
	spec.InitContainers = append(spec.InitContainers, corev1.Container{
		Name:            guestName,
		Image:           g.Image,
		ImagePullPolicy: corev1.PullIfNotPresent,
		Command:         []string{"/" + guestName, "install", guestPath},
		VolumeMounts:    []corev1.VolumeMount{{Name: guestName, MountPath: guestDir}},
		// The same resources leave the pod's quota use and QoS class as they were.
		Resources: corev1.ResourceRequirements{Requests: container.Resources.Requests, Limits: container.Resources.Limits},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			RunAsUser:                new(int64(guestUser)),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           ptr.Deref(container.SecurityContext, corev1.SecurityContext{}).SeccompProfile,
		},
	})
}

func emptyDir(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}
