package release

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Detection says where the node agent gets alerts from.
type Detection struct{ GVisor, Falco bool }

// DetectionOf reads the node agent's container.
func DetectionOf(container corev1.Container) Detection {
	return Detection{
		GVisor: slices.Contains(container.Args, "--watch-gvisor"),
		Falco: slices.ContainsFunc(container.Args, func(arg string) bool {
			return strings.HasPrefix(arg, "--falco-address=") || strings.HasPrefix(arg, "--falco-socket=")
		}),
	}
}
