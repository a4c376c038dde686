package proctree

import (
	"os"
	"slices"
	"strings"
)

// markFile is the file in /proc that marks the guest's descendants.
//
// When gVisor restores a sandbox, it kills each process that the container runtime started, as for `kubectl exec`, and
// all of their descendants. gVisor does not show which processes those are. The process tree cannot tell either,
// because the guest adopts their orphans along with its own. So the guest marks its own descendants with a nonzero
// oom_score_adj. gVisor passes that on to children and otherwise ignores it, and it survives setsid and an empty
// environment. A resource limit would not work as the mark, because gVisor's first process shares its limits with the
// processes that the runtime starts later.
const markFile = "oom_score_adj"

// marked means that the guest's descendants have the mark.
var marked bool

// MarkDescendants sets the mark on the guest, for its children to inherit. It must be called before the guest starts
// any process. It does nothing outside gVisor.
func MarkDescendants() {
	marked = LeadsContainer() && OnGVisor() && os.WriteFile(pathOf(os.Getpid(), markFile), []byte("1"), 0) == nil
}

// hasMark reports whether a process has the mark. It also returns true for a process that has just exited.
func hasMark(p Process) bool {
	text, _ := ReadFile(pathOf(p.PID, markFile))
	return strings.TrimSpace(text) != "0"
}

// lasting returns the processes that are in both lists. That leaves out the kubelet's short-lived exec probes, which
// have no mark either.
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
