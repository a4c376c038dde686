package proctree

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// A child runs on for parentPatience while its parent has yet to stop, or for blockedPatience if that may be waiting for it.
const parentPatience, blockedPatience = 5 * time.Second, 100 * time.Millisecond

// Freezer stops the guest's descendants and lets them go on. It is not safe for concurrent use.
//
// It stops parents before their children and continues them after, so that a shell never sees its job stop.
type Freezer struct {
	// stopped leaves out a process that the user had stopped, which must stay so.
	stopped []Process
	// groups were stopped whole.
	groups  []int
	holding bool
}

// Freeze returns once every thread has stopped. After an error some have, until Thaw.
func (f *Freezer) Freeze(ctx context.Context) error {
	f.setHolding(true)
	began := time.Now()
	// One look is not enough: a process can start another and exit between our listing and our reading.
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

// stop returns one of the processes that still ran, if any did.
func (f *Freezer) stop(tree []Process, waited time.Duration) (running *Process, err error) {
	signalled, hasChild, runs := map[[2]int64]bool{}, map[int]bool{}, map[int]bool{}
	for _, p := range f.stopped {
		signalled[p.identity()] = true
	}
	for _, p := range tree {
		hasChild[p.Parent] = true
	}
	for _, p := range tree {
		// After vfork, a parent waits in state D for its child, and so for the thaw.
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

// Hold is a quick and loose Freeze of some processes from an earlier listing. It does not wait for them to stop.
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

// Thaw continues what Freeze and Hold stopped.
func (f *Freezer) Thaw() {
	defer f.setHolding(false)
	f.continueGroups()
	for _, p := range slices.Backward(f.stopped) {
		_ = p.Signal(syscall.SIGCONT) // It took our last signal, so it takes this one.
	}
	f.stopped = nil
}

func (p Process) identity() [2]int64 { return [2]int64{int64(p.PID), p.started} }

// isStill looks at every thread, because one may be in the middle of a write when the first has stopped.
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
