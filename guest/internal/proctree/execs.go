package proctree

import (
	"os"
	"slices"
	"strings"
)

// When gVisor restores a sandbox, it kills each process that the container runtime started, as for `kubectl exec`, and
// all that descend from one. It does not show which those are, and the tree cannot tell, because the guest adopts
// their orphans along with its own. So the guest gives its descendants a mark that outlasts setsid and an empty
// environment: an oom_score_adj other than 0, which gVisor passes on to children and does not act on. A resource limit
// would not do, because gVisor's first process shares its limits with those that the runtime starts later.
const markFile = "oom_score_adj"

// marked means that the guest's descendants have the mark.
var marked bool

// MarkDescendants has to come before the guest starts any process. It does nothing outside gVisor.
func MarkDescendants() {
	marked = LeadsContainer() && OnGVisor() && os.WriteFile(pathOf(os.Getpid(), markFile), []byte("1"), 0) == nil
}

// hasMark is also true of a process that has just ended.
func hasMark(p Process) bool {
	text, _ := ReadFile(pathOf(p.PID, markFile))
	return strings.TrimSpace(text) != "0"
}

// lasting returns the processes that are in both lists. That leaves out the kubelet's probes, which have no mark either.
func lasting(earlier, later []Process) []Process {
	started := map[int]int64{}
	for _, p := range earlier {
		started[p.PID] = p.started
	}
	return slices.DeleteFunc(slices.Clone(later), func(p Process) bool {
		at, seen := started[p.PID]
		return !seen || at != p.started
	})
}
