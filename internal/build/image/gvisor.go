package image

import (
	"context"
	"path/filepath"
)

// Installer names the one part whose image also contains the programs that it installs on nodes.
const Installer = "installer"

// GVisorPin is the folder of the Go module that pins gVisor's version. The installer ships that version, and the lab
// runs it.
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
