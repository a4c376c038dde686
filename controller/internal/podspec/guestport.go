package podspec

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// guestPort returns the port that the guest of a new pod listens on.
func (s Settings) guestPort() int32 { return cmp.Or(s.savedGuestPort, guestwire.Port) }

// publishGuestPort tells the router and the kubelet where a pod's guest listens.
func publishGuestPort(pod *corev1.Pod, port int32) {
	if port != routerwire.DefaultPort {
		pod.Annotations[api.AnnotationGuestPort] = strconv.Itoa(int(port))
	}
	if container := &pod.Spec.Containers[0]; container.StartupProbe == nil {
		// A startup probe stops once it passes, so idle sandboxes cost the kubelet nothing.
		container.StartupProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/", Port: intstr.FromInt32(port)}},
			PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 300,
		}
	}
}

// redirectProbes is for a container that runs only the guest. Templates written for agent-sandbox probe their
// server on port 8888, by its number or by a name, and the guest has taken that server's place.
func redirectProbes(container *corev1.Container, guestPort int32) {
	redirect := func(port *intstr.IntOrString) {
		byName := port.Type == intstr.String && slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool {
			return p.Name == port.StrVal && p.ContainerPort == routerwire.DefaultPort
		})
		if byName || port.IntValue() == routerwire.DefaultPort {
			*port = intstr.FromInt32(guestPort)
		}
	}
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe} {
		switch {
		case probe == nil:
		case probe.HTTPGet != nil:
			redirect(&probe.HTTPGet.Port)
		case probe.TCPSocket != nil:
			redirect(&probe.TCPSocket.Port)
		}
	}
}
