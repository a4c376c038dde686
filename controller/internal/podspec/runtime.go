package podspec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Kind is the sort of isolation that a RuntimeClass gives.
type Kind string

// Values of Kind.
const (
	GVisor Kind = "gvisor"
	Kata   Kind = "kata"
	Runc   Kind = "runc"
)

// The release's seccomp profiles, under the kubelet's seccomp folder.
const (
	profileRunc   = "paddock/runc.json"
	profileGVisor = "paddock/gvisor.json"
)

// Runtimes says what sandboxes may run on.
type Runtimes struct {
	// Default is the class of pods that name none. Empty leaves them on the nodes' default runtime.
	Default string
	// Allowed gives the kind of each class that a pod may name.
	Allowed map[string]Kind
}

// Seccomp says which profiles sandboxes run under.
type Seccomp struct {
	// Enabled means that the release's profiles are on the nodes.
	Enabled bool
	// Allowed lists other Localhost profiles that a pod may name.
	Allowed []string
}

// KindOf returns a class's kind. One that the operator has not vouched for counts as runc.
func (r Runtimes) KindOf(class *string) Kind { return cmp.Or(r.Allowed[ptr.Deref(class, "")], Runc) }

func (r Runtimes) names() string { return strings.Join(slices.Sorted(maps.Keys(r.Allowed)), ", ") }

func (r Runtimes) applyDefault(spec *corev1.PodSpec) {
	if ptr.Deref(spec.RuntimeClassName, "") != "" {
		return
	}
	spec.RuntimeClassName = nil
	if r.Default != "" {
		spec.RuntimeClassName = new(r.Default)
	}
}

// confine gives a pod its seccomp profile. RuntimeDefault is read as asking for the
// release's: that is stricter, and the runtime's own breaks threads under gVisor.
func (s Seccomp) confine(pod *corev1.Pod, kind Kind) {
	profile := &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	if s.Enabled {
		profile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeLocalhost, LocalhostProfile: new(profileRunc)}
		// Both runtimes ignore profiles unless they are told otherwise.
		switch kind {
		case GVisor:
			profile.LocalhostProfile = new(profileGVisor)
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "dev.gvisor.flag.oci-seccomp", "true")
		case Kata:
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "io.katacontainers.config.runtime.disable_guest_seccomp", "false")
		}
	}
	isDefault := func(p *corev1.SeccompProfile) bool {
		return p != nil && p.Type == corev1.SeccompProfileTypeRuntimeDefault
	}
	if pod.Spec.SecurityContext == nil {
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{}
	}
	if context := pod.Spec.SecurityContext; context.SeccompProfile == nil || isDefault(context.SeccompProfile) {
		context.SeccompProfile = profile
	}
	for _, container := range containersOf(&pod.Spec) {
		if context := container.SecurityContext; context != nil && isDefault(context.SeccompProfile) {
			context.SeccompProfile = profile
		}
	}
}

// dropRawSockets drops NET_RAW, which runtimes grant by default. With it, a sandbox could forge the IP address by which
// egress and the router identify it.
func dropRawSockets(container *corev1.Container) {
	if container.SecurityContext == nil {
		container.SecurityContext = &corev1.SecurityContext{}
	}
	if container.SecurityContext.Capabilities == nil {
		container.SecurityContext.Capabilities = &corev1.Capabilities{}
	}
	capabilities := container.SecurityContext.Capabilities
	if !slices.Contains(capabilities.Drop, "ALL") && !slices.Contains(capabilities.Drop, "NET_RAW") &&
		!slices.Contains(capabilities.Add, "NET_RAW") {
		capabilities.Drop = append(capabilities.Drop, "NET_RAW")
	}
}
