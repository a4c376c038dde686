// Package breakage weakens a running lab in ways that real clusters go wrong.
// Each function undoes its damage when the test ends.
package breakage

import (
	"os/exec"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// Values changes chart values, given as key=value.
func Values(t *testing.T, values ...string) {
	t.Helper()
	up := []string{"up"}
	for _, value := range values {
		up = append(up, "--set", value)
	}
	t.Cleanup(func() { lab(t, "up") })
	lab(t, up...)
}

// GVisorIsRunc points the gvisor class at runc.
func GVisorIsRunc(t *testing.T) {
	t.Helper()
	// A class's handler cannot be edited, so the chart must find the class gone, both ways.
	remove := func() { labtest.Release.Kubectl(t, "delete", "runtimeclass/gvisor") }
	remove()
	Values(t, "isolation.runtimeClasses.gvisor.handler=runc")
	t.Cleanup(remove)
}

// lab runs the lab's own command, which takes the lab's name from LAB.
func lab(t *testing.T, args ...string) string {
	t.Helper()
	labtest.Require(t)
	return labtest.Output(t, exec.Command("go", append([]string{"run", "./lab"}, args...)...))
}
