package proctree

import (
	"os"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	watchTime = 500 * time.Millisecond
	// busyTicks is the CPU time above which the sandbox counts as busy: a tenth of watchTime, in the hundredths of a
	// second that /proc uses.
	busyTicks   = 5
	maxCommands = 8
)

// Activity reports what the sandbox's processes are doing. It takes half a second, unless there are none or all are
// stopped. The PIDs that spare returns, and their descendants, are left out of the list because ending them loses no
// work.
func Activity(spare func() []int) (activity guestwire.Activity, err error) {
	processes, before, err := usersProcesses()
	earlier := processes
	if err == nil && slices.ContainsFunc(processes, func(p Process) bool { return p.state != 'T' }) {
		time.Sleep(watchTime)
		var after int64
		processes, after, err = usersProcesses()
		activity.Busy = after-before > busyTicks
	}
	processes = without(spare(), processes)
	activity.Processes = len(processes)
	activity.Commands = namesOf(processes)
	if marked {
		activity.Execs = namesOf(slices.DeleteFunc(lasting(earlier, processes), hasMark))
	}
	return activity, err
}

// without leaves out the roots and their descendants.
func without(roots []int, processes []Process) []Process {
	omitted := slices.Clone(roots)
	for _, root := range roots {
		for _, p := range descendantsOf(root, processes) {
			omitted = append(omitted, p.PID)
		}
	}
	return slices.DeleteFunc(slices.Clone(processes), func(p Process) bool { return slices.Contains(omitted, p.PID) })
}

func namesOf(processes []Process) (names []string) {
	for _, p := range processes[:min(len(processes), maxCommands)] {
		names = append(names, p.Name)
	}
	return names
}

// CoresInUse returns how many CPU cores the sandbox's processes are using. It samples for a quarter of a second, unless
// there are no processes.
func CoresInUse() float64 {
	processes, before, _ := usersProcesses()
	if len(processes) == 0 {
		return 0
	}
	began := time.Now()
	time.Sleep(watchTime / 2)
	return float64(max(Ticks()-before, 0)) / 100 / time.Since(began).Seconds()
}

// Ticks is the processor time that the sandbox's processes have used so far, in hundredths of a second.
func Ticks() int64 {
	_, ticks, _ := usersProcesses()
	return ticks
}

// usersProcesses returns the sandbox's live processes other than the guest, and their total CPU time, including that of
// processes that have exited.
func usersProcesses() (processes []Process, ticks int64, err error) {
	all, err := readAll()
	self := os.Getpid()
	if i := slices.IndexFunc(all, func(p Process) bool { return p.PID == self }); i >= 0 {
		ticks = all[i].childTicks
	}
	if self == 1 {
		// As PID 1, count every process in the namespace. They all end with the guest, even those that `kubectl exec`
		// started.
		processes = slices.DeleteFunc(all, func(p Process) bool { return p.PID == self })
	} else {
		processes = descendantsOf(self, all)
	}
	for _, p := range processes {
		ticks += p.ticks + p.childTicks
	}
	return living(processes), ticks, err
}
