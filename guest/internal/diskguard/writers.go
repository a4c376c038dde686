package diskguard

import (
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	// A file counts as being written for recentTime after its last change.
	recentTime = time.Second
	sampleTime = 100 * time.Millisecond
	dyingTime  = time.Second
	// If a second writer of one process group is killed within retryTime, the command is probably starting writers in a
	// loop, so the whole group is killed.
	retryTime = 2 * time.Second
)

// openFiles has the files that the processes have open for writing.
type openFiles map[inode]openFile

type openFile struct {
	size     int64
	modified time.Time
	holders  []int
}

// everyone is the pid argument of grownSince that matches all processes.
const everyone = 0

func openFilesOf(q *quota) openFiles {
	open := openFiles{}
	tree, _ := proctree.Descendants()
	for _, p := range tree {
		for _, info := range p.WritableFiles(q.covers) {
			stat := info.Sys().(*syscall.Stat_t)
			id := inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev has other types elsewhere.
			open[id] = openFile{stat.Blocks * 512, info.ModTime(), append(open[id].holders, p.PID)}
		}
	}
	return open
}

// grownSince adds up how much one process's open files have grown. A file that is not in before counts with its whole
// size.
func (o openFiles) grownSince(before openFiles, pid int) (growth int64) {
	for id, file := range o {
		if pid == everyone || slices.Contains(file.holders, pid) {
			growth += max(file.size-before[id].size, 0)
		}
	}
	return growth
}

// openWriters returns the processes whose open files explain the growth since a time, if any do.
func openWriters(tree []proctree.Process, before, now openFiles, growth int64, since time.Time) (writers []proctree.Process) {
	now = maps.Clone(now)
	maps.DeleteFunc(now, func(_ inode, file openFile) bool { return file.modified.Before(since) })
	total := now.grownSince(before, everyone)
	if total < max(growth, leeway)/8 {
		return nil
	}
	var most int64
	for _, p := range tree {
		most = max(most, min(now.grownSince(before, p.PID), growth))
	}
	for _, p := range tree {
		if now.grownSince(before, p.PID) > most/8 {
			writers = append(writers, p)
		}
	}
	return writers
}

// busiestWriter finds a process that writes many small files, which are seldom open when the guard looks. It samples
// for sampleTime and picks the process that wrote the most bytes. If none wrote any, it picks the one whose exited
// children used the most CPU time.
func busiestWriter(before []proctree.Process) []proctree.Process {
	written, childTicks := map[int]int64{}, map[int]int64{}
	for _, p := range before {
		written[p.PID], childTicks[p.PID] = p.Written(), p.ChildTicks()
	}
	time.Sleep(sampleTime)
	tree, _ := proctree.Descendants()
	var busiest []proctree.Process
	most := []int64{0, 0}
	for _, p := range tree {
		if work := []int64{p.Written() - written[p.PID], p.ChildTicks() - childTicks[p.PID]}; slices.Compare(work, most) > 0 {
			busiest, most = []proctree.Process{p}, work
		}
	}
	return busiest
}

func (g *Guard) stop(q *quota, writers, tree []proctree.Process) {
	for group, at := range g.stoppedAt {
		if time.Since(at) > retryTime {
			delete(g.stoppedAt, group)
		}
	}
	for _, p := range tree {
		_, retries := g.stoppedAt[p.Group]
		if !slices.ContainsFunc(writers, func(w proctree.Process) bool { return w.PID == p.PID || retries && w.Group == p.Group }) {
			continue
		}
		g.options.Processes.Kill(p, tree, process.Cause{Reason: guestwire.ReasonOutOfDisk, Message: fmt.Sprintf(
			"The sandbox ran out of disk space, so the process %q was killed: %s. %s", p.Name, q.state(), q.fix())})
	}
	for _, writer := range writers {
		g.stoppedAt[writer.Group] = time.Now()
	}
}
