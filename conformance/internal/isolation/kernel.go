package isolation

import (
	"strings"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var kernelCases = []suite.Case{{
	Name:      "kernel-is-gvisor",
	Behaviour: "Code in a warm claim's sandbox runs on gVisor's kernel.",
	Needs:     fixture.NeedsGuest,
	On:        cluster.GVisor,
	Fix:       "Point the RuntimeClass at a handler that the nodes map to runsc.",
	Run: func(t *suite.T) {
		sandbox := fixture.Python.Get(t)
		release := strings.TrimSpace(fixture.Exec(t, sandbox, "uname", "-r").Stdout)
		// If this is the node's log, it must not get into a report.
		log := fixture.Exec(t, sandbox, "dmesg")
		t.Expect(strings.Contains(log.Stdout, "Starting gVisor"), `the kernel's log to say "Starting gVisor"`,
			"Linux %s; dmesg exited with %d and printed %d bytes without it. %s", release, log.ExitCode, len(log.Stdout), log.Stderr)
	},
}}
