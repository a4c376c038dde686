package proctree

import (
	"slices"
	"sync"
	"syscall"
)

// Linux hangs up a process group with a stopped member at the moment when the group is orphaned. gVisor does so
// whenever any member of an orphaned group is reaped while another is stopped. So on gVisor a Freezer stops and
// continues each group in one call, and the guest reaps nothing meanwhile.

// holds counts the Freezers that are at work.
var holds struct {
	sync.Mutex
	count int
	// putOff is the reaping that waits for them.
	putOff func()
}

// UnlessHeld runs reap now or, if a Freezer is at work, after the thaw.
func UnlessHeld(reap func()) {
	holds.Lock()
	defer holds.Unlock()
	if holds.count > 0 {
		holds.putOff = reap
		return
	}
	reap()
}

func (f *Freezer) setHolding(holding bool) {
	holds.Lock()
	defer holds.Unlock()
	if holding == f.holding {
		return
	}
	if f.holding = holding; holding {
		holds.count++
	} else if holds.count--; holds.count == 0 && holds.putOff != nil {
		holds.putOff()
		holds.putOff = nil
	}
}

// stopGroup reports whether it dealt with the process. It leaves out a group in which the user has stopped one,
// since continuing the group would continue that too.
func (f *Freezer) stopGroup(p Process, tree []Process) bool {
	known := slices.Contains(f.groups, p.Group)
	if !known && slices.ContainsFunc(tree, func(other Process) bool { return other.Group == p.Group && other.state == 'T' }) {
		return false
	}
	if !p.signalGroup(syscall.SIGSTOP) {
		return false
	}
	if !known {
		f.groups = append(f.groups, p.Group)
	}
	return true
}

func (f *Freezer) continueGroups() {
	if len(f.groups) == 0 {
		return
	}
	tree, _ := Descendants()
	for _, group := range slices.Backward(f.groups) {
		for _, p := range tree {
			if p.Group == group && p.signalGroup(syscall.SIGCONT) {
				break
			}
		}
	}
	f.groups = nil
}

// signalGroup does nothing outside gVisor. There, a descendant's group is either the guest's own or has only
// descendants, because everything else in the sandbox starts in a session of its own.
func (p Process) signalGroup(sig syscall.Signal) bool {
	if !OnGVisor() || !LeadsContainer() || !p.descends || p.Group <= 1 || p.Group == syscall.Getpgrp() || p.Session <= 0 {
		return false
	}
	now, err := read(p.PID)
	return err == nil && now.Group == p.Group && now.Session == p.Session && syscall.Kill(-p.Group, sig) == nil
}
