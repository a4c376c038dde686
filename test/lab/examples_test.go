// Package lab_test checks an installed Paddock on real pods. Some tests restart its parts, so none runs in parallel.
package lab_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestExampleManifestsBecomeReadyInATenant(t *testing.T) {
	t.Parallel()
	ns := newTenant(t)
	ns.Apply(t, labtest.Example(t, "pool.yaml"))
	ns.Await(t, "sandboxwarmpool/python", "{.status.readyReplicas}", "1")
	files, _ := filepath.Glob("../../examples/manifests/*.yaml")
	for _, file := range files {
		ns.Apply(t, labtest.Example(t, filepath.Base(file)))
	}
	ns.AwaitReady(t, "sandboxclaims", "--all")
	// The second is where an early client looks for its claim's sandbox.
	ns.AwaitReady(t, "sandbox/notebook", "sandbox/early-session")
	ns.Await(t, "pvc/workspace-notebook", "{.status.phase}", "Bound")

	pod := "pod/" + ns.Get(t, "sandboxclaim/report-session", "{.status.sandbox.name}")
	testenv.Eventually(t, func() error {
		got := ns.Get(t, pod, `{.metadata.labels.sandbox\.users\.io/team} {.metadata.annotations.example\.com/ticket} `+
			`{.spec.containers[0].env[?(@.name=="REPORT_FORMAT")].value}`)
		if want := "research 4711 csv"; got != want {
			return fmt.Errorf("the pod's label, annotation and variable are %q, want %q", got, want)
		}
		return nil
	})

	ns.Kubectl(t, "patch", "sandboxclaim/short-session", "--type=merge", `--patch={"spec":{"lifecycle":{"shutdownTime":"2020-01-01T00:00:00Z"}}}`)
	ns.Kubectl(t, "wait", "sandboxclaim/short-session", "--for=delete", labtest.Patience)
}
