package labtest

import (
	"os/exec"
	"strings"
	"testing"
)

// Lab runs the lab's own command, which takes the lab's name from LAB.
func Lab(t testing.TB, args ...string) string {
	t.Helper()
	Require(t)
	return Output(t, exec.Command("go", append([]string{"run", "./lab"}, args...)...))
}

// Up runs `lab up` again, and waits for the release's old pods to go. The lab keeps its nodes, --defaults and
// --no-store unless the flags say otherwise. With --nodes, an empty node replaces each one that was killed.
func Up(t testing.TB, flags ...string) {
	t.Helper()
	Lab(t, append([]string{"up"}, flags...)...)
	// A pod on a killed node never finishes terminating.
	for _, node := range Nodes(t) {
		pods := Release.Kubectl(t, "get", "pods", "--field-selector=spec.nodeName="+node, "--output=go-template="+
			`{{range .items}}{{if .metadata.deletionTimestamp}}pod/{{.metadata.name}} {{end}}{{end}}`)
		if pods != "" {
			Release.Kubectl(t, append([]string{"wait", "--for=delete", Patience}, strings.Fields(pods)...)...)
		}
	}
}

// Redeploy changes chart values, given as key=value, until the test ends.
func Redeploy(t *testing.T, values ...string) {
	t.Helper()
	Require(t)
	t.Cleanup(func() { Lab(t, "up") })
	var flags []string
	for _, value := range values {
		flags = append(flags, "--set", value)
	}
	Up(t, flags...)
}

// StopAPI kills the API server. Connections to it are refused until StartAPI or the end of the test.
func StopAPI(t testing.TB) {
	t.Helper()
	Lab(t, "api", "stop")
	t.Cleanup(func() { StartAPI(t) })
}

// StartAPI returns once the API server is ready again.
func StartAPI(t testing.TB) {
	t.Helper()
	Lab(t, "api", "start")
}
