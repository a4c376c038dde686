package proctree

import (
	"slices"
	"sync"
	"syscall"
)

// Linux sends SIGHUP to a process group that has a stopped member only at the moment when the group becomes orphaned.
// gVisor sends it whenever a member of an orphaned group is reaped while another member is stopped. To avoid that on
// gVisor, a Freezer stops and resumes each group with a single signal, and the guest reaps nothing in between.

// holds counts the Freezers that have processes stopped.
var holds struct {
	sync.Mutex
	count int
	// putOff is the reap call that is postponed until the count falls to zero.
	putOff func()
}

// UnlessHeld runs reap now or, if any Freezer has processes stopped, after the last thaw.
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

// stopGroup stops the whole process group of p, and reports whether it did. It skips a group in which the user has
// stopped a process, because resuming the group would resume that process too.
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

// signalGroup signals the process group of p, and reports whether it did. It does so only on gVisor, and never for the
// guest's own group. On gVisor, any other group of a descendant holds only descendants, because everything else in the
// sandbox starts in a session of its own.
func (p Process) signalGroup(sig syscall.Signal) bool {
	if !OnGVisor() || !LeadsContainer() || !p.descends || p.Group <= 1 || p.Group == syscall.Getpgrp() || p.Session <= 0 {
		return false
	}
	now, err := read(p.PID)
	return err == nil && now.Group == p.Group && now.Session == p.Session && syscall.Kill(-p.Group, sig) == nil
}
