package proctree

import (
	"slices"

	"golang.org/x/sys/unix"
)

// When gVisor restores a sandbox, it kills each process that the container runtime started, as for `kubectl exec`, and
// all that descend from one. It does not show which those are, and the tree cannot tell, because the guest adopts
// their orphans along with its own. So the guest gives its descendants a mark that outlasts setsid and an empty
// environment: a soft limit on resident memory, which nothing enforces and no machine could reach.
const descendantMark = 1 << 62

// marked means that the guest's descendants have the mark.
var marked bool

// MarkDescendants has to come before the guest starts any process. It does nothing outside gVisor.
func MarkDescendants() {
	var limit unix.Rlimit
	if LeadsContainer() && OnGVisor() && unix.Getrlimit(unix.RLIMIT_RSS, &limit) == nil && limit.Cur > descendantMark {
		limit.Cur = descendantMark
		marked = unix.Setrlimit(unix.RLIMIT_RSS, &limit) == nil
	}
}

// lastingExecs returns the processes without the mark that are in both lists. One that came or went between the two
// is most likely one of the kubelet's probes.
func lastingExecs(earlier, later []Process) (execs []Process) {
	for _, p := range later {
		if p.residentLimit > descendantMark &&
			slices.ContainsFunc(earlier, func(e Process) bool { return e.PID == p.PID && e.started == p.started }) {
			execs = append(execs, p)
		}
	}
	return execs
}
