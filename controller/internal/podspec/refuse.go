package podspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

// The chart's admission policy refuses the same things earlier. A test keeps the two in step.

// ordinaryCapabilities are those of the baseline Pod Security Standard.
var ordinaryCapabilities = []corev1.Capability{
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
	"NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

// refusal returns why a pod template may not run, or "". spec is its spec with the runtime class filled in.
func (s Settings) refusal(metadata agents.PodMetadata, spec *corev1.PodSpec, namespace *corev1.Namespace) string {
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(metadata.Labels)), slices.Sorted(maps.Keys(metadata.Annotations))) {
		if Reserved(key) {
			return fmt.Sprintf("The pod key %q is reserved. Remove it; %s and %s belong in the metadata of the template or Sandbox itself.",
				key, api.AnnotationGuest, api.AnnotationPolicy)
		}
	}
	if why := hostAccess(spec); why != "" {
		return why
	}
	if class := ptr.Deref(spec.RuntimeClassName, ""); class != "" && s.Runtimes.Allowed[class] == "" {
		return fmt.Sprintf("RuntimeClass %q is not allowed for sandboxes. Remove runtimeClassName, or use one of: %s.", class,
			s.Runtimes.names())
	}
	pod := ptr.Deref(spec.SecurityContext, corev1.PodSecurityContext{})
	if !s.Seccomp.permits(pod.SeccompProfile) {
		return refusedProfile
	}
	mayBePrivileged := s.Runtimes.KindOf(spec.RuntimeClassName) != Runc && namespace.Labels[api.LabelAllowPrivileged] == "true"
	for _, container := range containersOf(spec) {
		context := ptr.Deref(container.SecurityContext, corev1.SecurityContext{})
		if !s.Seccomp.permits(context.SeccompProfile) {
			return refusedProfile
		}
		if (privileged(context) || unconfined(pod.AppArmorProfile, pod.SELinuxOptions)) && !mayBePrivileged {
			return fmt.Sprintf("Container %q is privileged, unmasks /proc, adds powerful capabilities or leaves AppArmor or SELinux. "+
				"That needs gVisor or Kata, and an operator to run: kubectl label namespace %s %s=true",
				container.Name, namespace.Name, api.LabelAllowPrivileged)
		}
	}
	return ""
}

const refusedProfile = "The seccomp profile is not allowed for sandboxes. " +
	"Remove seccompProfile, or have an operator add it to global.seccomp.allowed."

func (s Seccomp) permits(profile *corev1.SeccompProfile) bool {
	return profile == nil || profile.Type == corev1.SeccompProfileTypeRuntimeDefault ||
		(profile.Type == corev1.SeccompProfileTypeLocalhost && slices.Contains(s.Allowed, ptr.Deref(profile.LocalhostProfile, "")))
}

func privileged(context corev1.SecurityContext) bool {
	added := ptr.Deref(context.Capabilities, corev1.Capabilities{}).Add
	return ptr.Deref(context.Privileged, false) || ptr.Deref(context.ProcMount, "") == corev1.UnmaskedProcMount ||
		unconfined(context.AppArmorProfile, context.SELinuxOptions) ||
		slices.ContainsFunc(added, func(c corev1.Capability) bool { return !slices.Contains(ordinaryCapabilities, c) })
}

func unconfined(appArmor *corev1.AppArmorProfile, seLinux *corev1.SELinuxOptions) bool {
	return (appArmor != nil && appArmor.Type == corev1.AppArmorProfileTypeUnconfined) ||
		(seLinux != nil && (seLinux.User != "" || seLinux.Role != "" || (seLinux.Type != "" && seLinux.Type != "container_t")))
}

// hostAccess returns why a pod is refused for reaching the node, or for making the node act from outside the fence. No
// namespace label permits these.
func hostAccess(spec *corev1.PodSpec) string {
	if spec.HostNetwork || spec.HostPID || spec.HostIPC {
		return "A sandbox may not share the node's namespaces. Remove hostNetwork, hostPID and hostIPC."
	}
	if class := spec.PriorityClassName; class == "paddock-system" || strings.HasPrefix(class, "system-") {
		return fmt.Sprintf("PriorityClass %q is for the cluster's own pods. Remove priorityClassName, or name another.", class)
	}
	for _, volume := range spec.Volumes {
		other := volume.VolumeSource
		other.ConfigMap, other.CSI, other.DownwardAPI, other.EmptyDir, other.Ephemeral = nil, nil, nil, nil, nil
		other.Image, other.PersistentVolumeClaim, other.Projected, other.Secret = nil, nil, nil, nil
		if other != (corev1.VolumeSource{}) {
			return fmt.Sprintf("Volume %q is a hostPath or another kind that the node mounts from outside the fence. "+
				"Use an emptyDir or a PersistentVolumeClaim.", volume.Name)
		}
	}
	for _, container := range containersOf(spec) {
		if slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 }) {
			return fmt.Sprintf("Container %q has a hostPort. Remove it, and reach the port through the router.", container.Name)
		}
		if dialsElsewhere(container) {
			return fmt.Sprintf("Container %q has a probe or hook that names a host, which the node would dial from outside the fence. "+
				"Remove host.", container.Name)
		}
	}
	return ""
}

func dialsElsewhere(container *corev1.Container) bool {
	elsewhere := func(http *corev1.HTTPGetAction, tcp *corev1.TCPSocketAction) bool {
		return (http != nil && http.Host != "") || (tcp != nil && tcp.Host != "")
	}
	hooks := ptr.Deref(container.Lifecycle, corev1.Lifecycle{})
	return slices.ContainsFunc([]*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe},
		func(p *corev1.Probe) bool { return p != nil && elsewhere(p.HTTPGet, p.TCPSocket) }) ||
		slices.ContainsFunc([]*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop},
			func(h *corev1.LifecycleHandler) bool { return h != nil && elsewhere(h.HTTPGet, h.TCPSocket) })
}
