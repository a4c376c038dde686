package image

import (
	"context"
	"path/filepath"
)

// Installer is the part whose image also holds what it installs.
const Installer = "installer"

// GVisorPin is the Go module in a checkout that pins the gVisor which the installer brings, and the lab runs.
const GVisorPin = "installer/gvisor"

// GVisorPrograms gives the main package of each of gVisor's programs.
var GVisorPrograms = map[string]string{
	"runsc":                    "gvisor.dev/gvisor/runsc",
	"containerd-shim-runsc-v1": "gvisor.dev/gvisor/shim",
}

func (c Compiler) addPayload(ctx context.Context, files Files) error {
	wrapper, err := c.binary(ctx, "paddock-wrapper", Package("wrapper"))
	if err != nil {
		return err
	}
	files["/paddock-wrapper"] = Executable(wrapper)
	c.Checkout = filepath.Join(c.Checkout, GVisorPin)
	for name, pkg := range GVisorPrograms {
		program, err := c.binary(ctx, name, pkg)
		if err != nil {
			return err
		}
		files["/"+name] = Executable(program)
	}
	return nil
}
