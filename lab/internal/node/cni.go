package node

import (
	"fmt"

	"github.com/paddock-sandbox/paddock/lab/internal/programs"
)

// CNI is a choice of pod network and NetworkPolicy enforcer. It can be a flag's value.
type CNI string

const (
	Bridge CNI = "bridge" // the bridge plugin, with kube-router as the enforcer
	Cilium CNI = "cilium"
)

// ClangPackage is the Debian package of the compiler that Cilium's agent runs. It installs the compiler in clangDir.
const (
	ClangPackage = "clang-19"
	clangDir     = "/usr/lib/llvm-19/bin"
)

// Need is what must be provisioned for a node with this CNI.
func (c CNI) Need() programs.Need {
	if c == Cilium {
		return programs.CiliumNode
	}
	return programs.Node
}

func (c CNI) String() string { return string(c) }

// Type names the flag's value in help.
func (c CNI) Type() string { return "name" }

// Set refuses unknown names.
func (c *CNI) Set(name string) error {
	if CNI(name) != Bridge && CNI(name) != Cilium {
		return fmt.Errorf("use %s or %s", Bridge, Cilium)
	}
	*c = CNI(name)
	return nil
}
