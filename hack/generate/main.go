// Command generate rewrites every generated file. Run it from the repository's root.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

func main() {
	for _, step := range []func() error{deepCopies, crds, copies} {
		if err := step(); err != nil {
			fmt.Fprintln(os.Stderr, "generate:", err)
			os.Exit(1)
		}
	}
}

func deepCopies() error {
	return controllerGen("object")
}

// controllerGen runs the version pinned in hack/tools on the API packages.
func controllerGen(args ...string) error {
	locate := exec.Command("go", "-C", "hack/tools", "tool", "-n", "controller-gen")
	locate.Stderr = os.Stderr
	path, err := locate.Output()
	if err != nil {
		return fmt.Errorf("building controller-gen: %w", err)
	}
	cmd := exec.Command(strings.TrimSpace(string(path)), append(args, "paths=./api/...")...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
