package proctree

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// A child is stopped only after its parent, but Freeze waits at most parentPatience for the parent. It waits only
// blockedPatience for a parent in uninterruptible sleep, which may be waiting for that child.
const parentPatience, blockedPatience = 5 * time.Second, 100 * time.Millisecond

// Freezer stops the guest's descendants with SIGSTOP, and resumes them with SIGCONT. It is not safe for concurrent use.
//
// It stops parents before their children and resumes them after their children, so that a shell never sees its job
// stop.
type Freezer struct {
	// stopped lists the processes that this Freezer stopped. It leaves out those that the user had already stopped,
	// which must stay stopped after Thaw.
	stopped []Process
	// groups lists the process groups that were stopped with a single signal.
	groups  []int
	holding bool
}

// Freeze stops all descendants, and returns once every thread has stopped. After an error, some may remain stopped
// until Thaw.
func (f *Freezer) Freeze(ctx context.Context) error {
	f.setHolding(true)
	began := time.Now()
	// Require two passes in a row that find nothing running. One pass can miss a process whose parent forks it and
	// exits between the listing of /proc and the reading of its entries.
	for calm := 0; calm < 2; {
		tree, err := Descendants()
		if err != nil {
			return err
		}
		running, err := f.stop(tree, time.Since(began))
		if err != nil {
			return err
		}
		if calm++; running == nil {
			continue
		}
		calm = 0
		select {
		case <-ctx.Done():
			return fmt.Errorf("process %d (%q) does not stop; end it", running.PID, running.Name)
		case <-time.After(time.Millisecond):
		}
	}
	return nil
}

// stop makes one pass that signals the running processes. It returns one of those that were running, or nil if all had
// stopped.
func (f *Freezer) stop(tree []Process, waited time.Duration) (running *Process, err error) {
	signalled, hasChild, runs := map[[2]int64]bool{}, map[int]bool{}, map[int]bool{}
	for _, p := range f.stopped {
		signalled[p.identity()] = true
	}
	for _, p := range tree {
		hasChild[p.Parent] = true
	}
	for _, p := range tree {
		// After vfork, a parent waits for its child in state D. If the child is stopped, that lasts until the thaw, so
		// count such a parent as stopped.
		if p.isStill(waited > blockedPatience && (signalled[p.identity()] || slices.Contains(f.groups, p.Group)) && hasChild[p.PID]) {
			continue
		}
		running, runs[p.PID] = &p, p.state != 'D' || waited <= blockedPatience
		if waited < parentPatience && runs[p.Parent] || f.stopGroup(p, tree) {
			continue
		}
		if err := p.Signal(syscall.SIGSTOP); err != nil {
			return nil, fmt.Errorf("cannot stop process %d (%q); end it: %w", p.PID, p.Name, err)
		}
		if !signalled[p.identity()] {
			f.stopped = append(f.stopped, p)
		}
	}
	return running, nil
}

// Hold is a fast, best-effort Freeze of some processes from an earlier listing. It does not wait for them to stop.
func (f *Freezer) Hold(processes []Process) {
	f.setHolding(true)
	for _, p := range processes {
		if slices.Contains(f.groups, p.Group) || f.stopGroup(p, processes) {
			continue
		}
		runs := false
		if p.signalWhen(syscall.SIGSTOP, func(now Process) bool { runs = now.state != 'T'; return runs }) == nil && runs {
			f.stopped = append(f.stopped, p)
		}
	}
}

// Thaw resumes the processes that Freeze and Hold stopped.
func (f *Freezer) Thaw() {
	defer f.setHolding(false)
	f.continueGroups()
	for _, p := range slices.Backward(f.stopped) {
		_ = p.Signal(syscall.SIGCONT) // SIGSTOP reached this process, so SIGCONT will too.
	}
	f.stopped = nil
}

func (p Process) identity() [2]int64 { return [2]int64{int64(p.PID), p.started} }

// isStill reports whether a process has stopped or exited. It checks every thread, because one may still be in the
// middle of a write when the main thread has stopped. With mayBeBlocked, state D also counts as stopped.
func (p Process) isStill(mayBeBlocked bool) bool {
	still := func(state byte) bool {
		return state == 'T' || state == 't' || isDead(state) || mayBeBlocked && state == 'D'
	}
	if !still(p.state) || p.threads <= 1 {
		return still(p.state)
	}
	threads, _ := numbersIn(pathOf(p.PID, "task"))
	for _, id := range threads {
		text, _ := ReadFile(pathOf(p.PID, "task/"+strconv.Itoa(id)+"/stat"))
		if thread, err := parseStat(text); err == nil && !still(thread.state) {
			return false
		}
	}
	return true
}
