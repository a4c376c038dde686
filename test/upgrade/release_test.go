// Package upgrade_test installs the last release, makes sandboxes with it, and upgrades to the checkout.
package upgrade_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// lastRelease is the commit that users upgrade from.
const lastRelease = "1616b5e"

// scenario is one thing that a user may have at the moment of an upgrade.
type scenario struct {
	name string
	// before runs under the last release, and after under the checkout.
	before, after func(*testing.T, *sandbox)
}

// upgrade runs every scenario, each in its own namespace, across one helm upgrade of a new two-node lab.
func upgrade(t *testing.T, scenarios []scenario, labFlags ...string) {
	labtest.Lab(t, "down")
	labtest.Up(t, append(labFlags, "--nodes=2", "--commit="+lastRelease)...)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(labtest.Release.Kubectl(t, "logs", "--selector=paddock.dev/component in (controller, node)", "--prefix", "--tail=100"))
		}
	})
	cli := copyCLI(t)
	sandboxes := make([]*sandbox, len(scenarios))
	for i := range sandboxes {
		sandboxes[i] = newSandbox(t, cli)
	}
	// Each half is a test of its own, so that all its scenarios have ended when it returns.
	eachScenario := func(half string, step func(scenario) func(*testing.T, *sandbox)) bool {
		return t.Run(half, func(t *testing.T) {
			for i, s := range scenarios {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					step(s)(t, sandboxes[i])
				})
			}
		})
	}
	if !eachScenario("before", func(s scenario) func(*testing.T, *sandbox) { return s.before }) {
		return
	}
	labtest.Up(t)
	for _, s := range sandboxes {
		s.cli = labtest.Paddock().Path
	}
	eachScenario("after", func(s scenario) func(*testing.T, *sandbox) { return s.after })
	labtest.AwaitCleanDoctor(t)
}

// copyCLI keeps the paddock command that the lab built for the installed release, since the upgrade overwrites it.
func copyCLI(t *testing.T) string {
	state, err := os.Readlink(filepath.Join(filepath.Dir(os.Getenv("KUBECONFIG")), "state"))
	if err != nil {
		t.Fatal(err)
	}
	program, err := os.ReadFile(filepath.Join(state+"-build", runtime.GOARCH, "paddock"))
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "paddock")
	if err := os.WriteFile(path, program, 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}
