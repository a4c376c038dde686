package image

// GVisorPin is the Go module in a checkout that pins the gVisor which the installer brings, and the lab runs.
const GVisorPin = "installer/gvisor"

// GVisorPrograms gives the main package of each of gVisor's programs.
var GVisorPrograms = map[string]string{
	"runsc":                    "gvisor.dev/gvisor/runsc",
	"containerd-shim-runsc-v1": "gvisor.dev/gvisor/shim",
}
