package isolation

import (
	"strings"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var kernelCases = []suite.Case{{
	Name:      "kernel-is-not-the-nodes",
	EachNode:  true,
	Behaviour: "Code in a sandbox does not run on the node's kernel.",
	Needs:     fixture.NeedsGuest,
	On:        cluster.AnyRuntime,
	Fix:       "Point the RuntimeClass at a handler that the nodes map to gVisor or Kata.",
	Run:       func(t *suite.T) { expectOwnKernel(t, subject.Get(t)) },
}, {
	Name:      "kernel-by-default-is-not-the-nodes",
	Behaviour: "Code in a sandbox that names no runtime class does not run on the node's kernel.",
	Needs:     fixture.NeedsGuest,
	Fix:       "Set global.runtime.default to a RuntimeClass whose handler the nodes map to gVisor or Kata.",
	Run:       func(t *suite.T) { expectOwnKernel(t, cold(t, fixture.GuestTemplate(t, t.Options.Images.Busybox))) },
}, {
	Name:      "kernel-is-gvisor",
	EachNode:  true,
	Behaviour: "Code in a warm claim's sandbox runs on gVisor's kernel.",
	Needs:     fixture.NeedsGuest,
	On:        cluster.GVisor,
	Fix:       "Point the RuntimeClass at a handler that the nodes map to runsc.",
	Run: func(t *suite.T) {
		// Seccomp refuses dmesg's system call, so this reads what gVisor alone puts in /proc.
		version := shell(t, subject.Get(t), "cat /proc/version; ls -d /proc/gvisor /proc/sentry-meminfo 2>/dev/null || true")
		t.Expect(strings.Contains(version, "gvisor") || strings.Contains(version, "sentry-meminfo"), "gVisor's version or its own files in /proc", "%s", version)
	},
}}

func expectOwnKernel(t *suite.T, sandbox box) {
	node := sandbox.node(t).Status.NodeInfo
	release, boot, _ := strings.Cut(shell(t, sandbox, "uname -r; cat /proc/sys/kernel/random/boot_id || true"), "\n")
	// A virtual machine may run the same kernel release as the node, but its boot ID differs.
	t.Expect(release != node.KernelVersion || boot != "" && node.BootID != "" && boot != node.BootID,
		"a kernel release or boot ID other than the node's", "Linux %s and boot ID %q, as on the node", release, boot)
}
