// Package proctree finds, stops and kills the guest's descendants.
//
// The guest may share its process namespace with other containers, or with a whole machine. So this package signals
// only a process that it has traced back to the guest or, on gVisor alone, that process's group. Since the guest
// adopts orphans, no process that it started can leave the tree.
package proctree

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Process is a snapshot of a process's entry in /proc.
type Process struct {
	PID, Parent, Group, Session int
	Name                        string
	// Resident is its memory, in bytes.
	Resident int64

	state   byte
	threads int
	// started is the process's start time, which distinguishes it from a later process that reuses its PID.
	started int64
	// ticks is the processor time of the process, and childTicks that of the children that it has waited for.
	ticks, childTicks int64
	// descends is set only by Descendants, and without it Signal does nothing.
	descends bool
}

// Descendants returns the living descendants of this process, each after its parent.
func Descendants() ([]Process, error) {
	all, err := readAll()
	return living(descendantsOf(os.Getpid(), all)), err
}

func descendantsOf(root int, all []Process) (tree []Process) {
	children := map[int][]Process{}
	var top Process
	for _, p := range all {
		if p.PID == root {
			top = p
		} else {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	if top.PID == 0 {
		return nil
	}
	tree = []Process{top}
	for i := 0; i < len(tree); i++ {
		for _, child := range children[tree[i].PID] {
			// Skip a child that is older than its parent. Its real parent exited, and the PID was reused while /proc
			// was being read.
			if child.started >= tree[i].started {
				child.descends = true
				tree = append(tree, child)
			}
		}
		delete(children, tree[i].PID)
	}
	return tree[1:]
}

func living(all []Process) (alive []Process) {
	for _, p := range all {
		// A process whose main thread has exited looks like a zombie, although its other threads still run.
		if !isDead(p.state) || p.threads > 1 {
			alive = append(alive, p)
		}
	}
	return alive
}

func readAll() (all []Process, err error) {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil, errors.New("/proc does not show the guest's own processes; mount it in the container")
	}
	pids, err := numbersIn("/proc")
	for _, pid := range pids {
		if p, err := read(pid); err == nil { // An error means that the process has just exited.
			all = append(all, p)
		}
	}
	return all, err
}

func numbersIn(dir string) (numbers []int, err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func pathOf(pid int, file string) string { return "/proc/" + strconv.Itoa(pid) + "/" + file }

func read(pid int) (Process, error) {
	text, err := ReadFile(pathOf(pid, "stat"))
	if err != nil {
		return Process{}, err
	}
	p, err := parseStat(text)
	p.PID = pid
	return p, err
}

// parseStat reads the fields that proc_pid_stat(5) describes. A process chooses its name, which may hold any byte.
func parseStat(text string) (Process, error) {
	opening, closing := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[closing+1:])
	if opening < 0 || closing < opening || len(fields) < 22 {
		return Process{}, errors.New("the process's status is malformed")
	}
	field := func(number int) int64 {
		value, _ := strconv.ParseInt(fields[number-3], 10, 64)
		return value
	}
	return Process{
		Name: text[opening+1 : closing], state: fields[0][0], Parent: int(field(4)), Group: int(field(5)), Session: int(field(6)),
		ticks: field(14) + field(15), childTicks: field(16) + field(17),
		threads: int(field(20)), started: field(22), Resident: field(24) * int64(os.Getpagesize()),
	}, nil
}

// Signal sends sig to a process from Descendants, unless it has ended.
func (p Process) Signal(sig syscall.Signal) error {
	return p.signalWhen(sig, func(Process) bool { return true })
}

func (p Process) signalWhen(sig syscall.Signal, wanted func(now Process) bool) error {
	if !p.descends || p.PID <= 1 {
		return errors.New("the process is not one that the guest started")
	}
	return signalIf(p.PID, sig, func() bool {
		now, err := read(p.PID)
		return err == nil && now.started == p.started && wanted(now)
	})
}

// Args returns the start of the process's command line.
func (p Process) Args() []string {
	line := make([]byte, 4096)
	if file, err := os.Open(pathOf(p.PID, "cmdline")); err == nil {
		defer file.Close()
		if n, _ := file.Read(line); n > 0 {
			return strings.Split(strings.TrimSuffix(string(line[:n]), "\x00"), "\x00")
		}
	}
	return []string{p.Name}
}

// KillAll kills every descendant.
func KillAll() {
	// Make several passes, because a process may fork after it has been listed.
	for range 3 {
		tree, _ := Descendants()
		if len(tree) == 0 {
			return
		}
		for _, p := range tree {
			_ = p.Signal(syscall.SIGKILL)
		}
	}
}

func isDead(state byte) bool { return state == 'Z' || state == 'X' }
