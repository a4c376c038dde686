// Package diskguard kills processes that write too much, before the kubelet evicts the pod for exceeding an ephemeral
// storage limit. No file system enforces these limits, so a write that exceeds one does not fail.
//
// The guard measures in two ways. Polling the disk's free space is cheap, but other pods share that disk. A "walk" adds
// up the sandbox's own files as du does, which is exact but slow. So the guard polls often, and walks when the free
// space has fallen enough for a limit to be at risk. That case is called an "alarm".
package diskguard

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
	"github.com/paddock-sandbox/paddock/internal/files/mountpoints"
)

const (
	// fastestGrowth is the highest write rate that the guard allows for, in bytes a second. The guard checks again
	// before that rate could use up the remaining space.
	fastestGrowth               = 3 * bytesize.GiB
	shortestPause, longestPause = 5 * time.Millisecond, 2 * time.Second
	calmPause                   = 50 * time.Millisecond
	// If a walk takes longer than quickWalk, the sandbox's processes are frozen until it ends, for at most longestHold.
	quickWalk, longestHold = 10 * time.Millisecond, 10 * time.Second
	tmpfsMagic             = 0x01021994
)

// Options say what to guard.
type Options struct {
	Processes *process.Supervisor
	Gate      *gate.Gate
	// Limit applies to the total of Folders, the folders in FolderLimits and, in a container, the changes to the root
	// file system. 0 means no limit.
	Limit        int64
	Folders      []string
	FolderLimits map[string]int64
}

// Guard watches the limits.
type Guard struct {
	options    Options
	guessHoles bool
	started    time.Time
	movedIn    atomic.Pointer[time.Time]
	releasing  atomic.Bool
	// ended tells the guard's loop that a command has ended.
	ended chan struct{}
	// whole is the quota for Options.Limit. It is among quotas only if there is such a limit.
	whole *quota
	usage usage

	// mu is held during a walk.
	mu     sync.Mutex
	quotas []*quota
	// free holds the free space of each folder's disk when it was last polled.
	free map[string]int64
	// stirredAt is when a command last started, or a walk last found growth.
	stirredAt time.Time
	// stoppedAt records when the guard last killed a writer in each process group. Entries expire after retryTime.
	stoppedAt map[int]time.Time
	// release is the latest release of reserved space. It is cleared once a command's caller has been told of it.
	release release
}

// Start guards the folders for as long as the guest runs. It must be called before any command runs.
func Start(options Options) *Guard {
	g := &Guard{
		options: options, guessHoles: proctree.OnGVisor(), started: time.Now(),
		free: map[string]int64{}, stoppedAt: map[int]time.Time{}, ended: make(chan struct{}, 1),
	}
	g.quotas, g.whole = quotasOf(options)
	g.MovedIn()
	if len(g.quotas) > 0 {
		options.Processes.Watch(g.watchCommand)
		g.mu.Lock()
		go g.run()
	}
	return g
}

// MovedIn notes that the sandbox has been restored into another pod.
func (g *Guard) MovedIn() { g.movedIn.Store(new(time.Now())) }

func quotasOf(options Options) (quotas []*quota, whole *quota) {
	paths := slices.AppendSeq(slices.Clone(options.Folders), maps.Keys(options.FolderLimits))
	if proctree.LeadsContainer() && !isReadOnly("/") {
		paths = append(paths, "/")
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	whole = &quota{limit: options.Limit, what: "its files", setting: "resources.limits.ephemeral-storage"}
	for _, path := range paths {
		f := folder{path, map[string]bool{}}
		mounts, _ := mountpoints.Below(path)
		maps.Copy(f.mounts, mounts)
		for _, other := range paths {
			if inside, err := filepath.Rel(path, other); err == nil && other != path && filepath.IsLocal(inside) {
				f.mounts[inside] = true
			}
		}
		if limit := options.FolderLimits[path]; limit > 0 {
			quotas = append(quotas, &quota{
				limit: limit, folders: []folder{f}, what: "the files in " + path, setting: "the volume's sizeLimit",
			})
		}
		// A volume in memory counts towards the memory limit instead.
		if _, listed := options.FolderLimits[path]; listed || f.isImage() || !isInMemory(path) {
			whole.folders = append(whole.folders, f)
		}
	}
	if whole.limit > 0 && len(whole.folders) > 0 {
		quotas = append(quotas, whole)
	}
	return quotas, whole
}

func isReadOnly(path string) bool {
	var disk unix.Statfs_t
	return unix.Statfs(path, &disk) == nil && disk.Flags&1 != 0 // ST_RDONLY
}

func isInMemory(path string) bool {
	var disk unix.Statfs_t
	return unix.Statfs(path, &disk) == nil && disk.Type == tmpfsMagic
}

// run is the guard's loop. Start locks mu for it, so that no command or upload is checked before the first walk.
func (g *Guard) run() {
	g.look()
	for _, q := range g.quotas {
		// The folders may have been filled just now, so assume that the disk has lost space to their large files. Skip
		// the root file system, which is still as the image left it.
		q.lost = q.limit / 2
		g.measure(q, slices.DeleteFunc(slices.Clone(q.folders), folder.isImage))
	}
	g.mu.Unlock()
	var lastStarted <-chan struct{}
	for wasRunning := false; ; {
		// Ask whether processes are running before the check, so that one more check runs after the last one exits.
		running, started := g.options.Processes.Running()
		if wasRunning && !running {
			g.noteExit() // The last process may have been in the background, where no command reports its end.
		}
		pause, settled := g.check(started != lastStarted)
		wasRunning, lastStarted = running, started
		var again <-chan time.Time
		if running || !settled {
			again = time.After(pause)
		}
		select {
		case <-again:
		case <-started:
		case <-g.ended:
			g.noteExit()
		}
	}
}

// noteExit makes sure that a routine walk follows a process's exit, however little CPU time the process has used.
func (g *Guard) noteExit() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, q := range g.quotas {
		if q.exitedAt.IsZero() {
			q.exitedAt = time.Now()
		}
	}
}

// check enforces each quota that is due for a walk. It returns how long to wait before the next check, and whether
// every quota is known to have room.
func (g *Guard) check(commandStarted bool) (next time.Duration, settled bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if commandStarted {
		g.stirredAt = time.Now()
	}
	g.look()
	pause, settled := longestPause.Seconds(), true
	for _, q := range g.quotas {
		switch {
		case q.room() < 0 && q.needsWalk():
			g.enforce(q, true)
		case q.isDueAfterExit():
			g.enforce(q, false)
		case q.rested(restAfterRoutine) && time.Since(q.confirmedAt) > shortestRoutine:
			// Also walk at intervals, if the processes have used any CPU time. The free space hides growth while
			// another pod deletes files, and some disks do not report it.
			if proctree.Ticks() != q.ticks {
				g.enforce(q, false)
			} else {
				q.confirmedAt = time.Now()
			}
		}
		settled = settled && q.exitedAt.IsZero()
		room := q.room()
		if room < 0 {
			settled = false
			room = (q.ceiling() - q.used) / 4 // Walks are rate-limited after a false alarm, so estimate the room.
		}
		pause = min(pause, float64(room)/fastestGrowth)
	}
	// Poll less often the longer nothing has happened, so that a full but idle sandbox uses little CPU.
	shortest := min(max(time.Since(g.stirredAt)/100, shortestPause), calmPause)
	return max(time.Duration(pause*float64(time.Second)), shortest), settled
}

// look polls the free space, and adds any fall since the last poll to each quota's lost.
func (g *Guard) look() {
	lost := map[string]int64{}
	for _, q := range g.quotas {
		var most int64
		for _, f := range q.folders {
			if _, seen := lost[f.path]; !seen {
				lost[f.path] = g.lostBy(f.path)
			}
			most = max(most, lost[f.path]) // Take the maximum, not the sum: they usually share one disk.
		}
		q.lost += most
	}
}

func (g *Guard) lostBy(path string) int64 {
	free, ok := freeSpace(path)
	if !ok {
		return 0
	}
	before, known := g.free[path]
	if g.free[path] = free; !known {
		return 0
	}
	return max(before-free, 0)
}

func freeSpace(path string) (free int64, ok bool) {
	var disk unix.Statfs_t
	err := unix.Statfs(path, &disk)
	return int64(disk.Bfree) * int64(disk.Bsize), err == nil //nolint:unconvert // Bsize has other types elsewhere.
}

func (g *Guard) newWalk(q *quota) *walk {
	return &walk{
		started: g.started, movedIn: *g.movedIn.Load(), guessHoles: g.guessHoles,
		lost: max(q.lost, q.uploaded), before: q.large, freshSince: q.withinAt.Add(-recentTime),
	}
}

// measure walks the folders, records the result in q, and returns how much the usage has grown.
func (g *Guard) measure(q *quota, folders []folder) int64 {
	began := time.Now()
	w := g.newWalk(q)
	for _, f := range folders {
		w.add(f)
	}
	growth := w.total - q.used
	if growth > 0 {
		g.stirredAt = time.Now()
	}
	q.setUsed(w.total)
	q.rate, q.open = float64(growth)/time.Since(q.confirmedAt).Seconds(), openFilesOf(q)
	q.large, q.fresh, q.lost, q.uploaded, q.exitedAt = w.large, w.fresh, 0, 0, time.Time{}
	if q.used <= q.limit {
		q.withinAt = began
	}
	q.walkedAt, q.walkTime, q.ticks = time.Now(), time.Since(began), proctree.Ticks()
	q.confirmedAt = q.walkedAt
	return growth
}

// measureSurely is like measure, but walks a second time if the usage is above level. A single walk can overcount, by
// including both a file that is deleted during the walk and the file that replaces it.
func (g *Guard) measureSurely(q *quota, level int64) int64 {
	growth := g.measure(q, q.folders)
	if q.used > level {
		growth += g.measure(q, q.folders)
	}
	return growth
}

// enforce measures a quota, and kills the writers if it has grown past its ceiling. alarm is false for a routine walk.
func (g *Guard) enforce(q *quota, alarm bool) {
	began, ceiling, wasFull, lost, open := time.Now(), q.ceiling(), q.usedWhenFull > 0, q.lost, q.open
	var growth int64
	var writers []proctree.Process
	measure := func() {
		if growth = g.measureSurely(q, ceiling); q.used > ceiling {
			tree, _ := proctree.Descendants()
			q.usedWhenFull, writers = q.used, openWriters(tree, open, q.open, growth, began.Add(-recentTime))
			g.stop(q, writers, tree)
		}
	}
	// Freeze the sandbox only if it has used enough CPU time to have written half of the lost space. Otherwise another
	// pod is the likely writer.
	if alarm && (proctree.Ticks()-q.ticks+1)*fastestGrowth/100 > lost/2 {
		g.holdIfSlow(measure)
	} else {
		measure()
	}
	if alarm {
		q.falseAlarm = growth < lost/4
	}
	if wasFull && q.used > ceiling && len(writers) == 0 {
		writers = g.stopHiddenWriter(q)
	}
	// Wait for the killed writers to exit. A write that is in progress still completes, and its growth must not be
	// blamed on another process.
	deadline := time.Now().Add(dyingTime)
	for _, writer := range writers {
		for !writer.Ended() && time.Now().Before(deadline) {
			time.Sleep(shortestPause)
		}
	}
	g.releaseReserved(q)
}

// stopHiddenWriter kills a writer that could not be identified by its open files. It does so only if the usage is still
// growing, because the real writer may already have exited.
func (g *Guard) stopHiddenWriter(q *quota) (writers []proctree.Process) {
	tree, _ := proctree.Descendants()
	if suspects := busiestWriter(tree); len(suspects) > 0 {
		g.holdIfSlow(func() {
			if g.measureSurely(q, q.used) > 0 && q.usedWhenFull > 0 {
				tree, _ = proctree.Descendants()
				q.usedWhenFull, writers = q.used, suspects
				g.stop(q, writers, tree)
			}
		})
	}
	return writers
}

// holdIfSlow calls walk, and freezes the sandbox's processes if that takes longer than quickWalk. Otherwise they could
// write past the limit during the walk.
func (g *Guard) holdIfSlow(walk func()) {
	done := make(chan struct{})
	var holding sync.WaitGroup
	holding.Go(func() {
		select {
		case <-done:
			return
		case <-time.After(quickWalk):
		}
		// Work inside the gate, so that this thaw cannot undo a freeze for a save.
		g.options.Gate.DoIfOpen(func() {
			ctx, cancel := context.WithTimeout(context.Background(), longestHold)
			defer cancel()
			go func() { <-done; cancel() }()
			var freezer proctree.Freezer
			defer freezer.Thaw()
			_ = freezer.Freeze(ctx) // The walk's result is valid even if the freeze fails.
			<-ctx.Done()
		})
	})
	walk()
	close(done)
	holding.Wait()
}
