// Package diskguard stops writers before the kubelet evicts the pod for passing a limit of ephemeral storage.
// No file system enforces these limits, so a write past one does not fail.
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
	// fastestGrowth is in bytes a second. The guard looks again before that could use up the room.
	fastestGrowth               = 3 * bytesize.GiB
	shortestPause, longestPause = 5 * time.Millisecond, 2 * time.Second
	calmPause                   = 50 * time.Millisecond
	// Writers are held still during a walk that takes longer than quickWalk, for at most longestHold.
	quickWalk, longestHold = 10 * time.Millisecond, 10 * time.Second
	tmpfsMagic             = 0x01021994
)

// Options say what to guard.
type Options struct {
	Processes *process.Supervisor
	Gate      *gate.Gate
	// Limit covers Folders, the keys of FolderLimits and, in a container, the changes to its image. 0 is no limit.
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
	// whole is the quota for Options.Limit. It is among quotas only if there is such a limit.
	whole *quota
	usage usage

	// mu is held during a walk.
	mu     sync.Mutex
	quotas []*quota
	// free has the free space of each folder's disk at the last look.
	free map[string]int64
	// stirredAt is when a command last started, or a walk last found growth.
	stirredAt time.Time
	// stoppedAt has the process groups that have just lost a writer.
	stoppedAt map[int]time.Time
	// release is the latest one, until a command has told of it.
	release release
}

// Start guards the folders for as long as the guest runs. It must be called before any command runs.
func Start(options Options) *Guard {
	g := &Guard{
		options: options, guessHoles: proctree.OnGVisor(), started: time.Now(),
		free: map[string]int64{}, stoppedAt: map[int]time.Time{},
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

// run is handed mu, so that nothing is judged before the first walk.
func (g *Guard) run() {
	g.look()
	for _, q := range g.quotas {
		// Any of the files may have been written just before, but the image is as it came.
		q.lost = q.limit / 2
		g.measure(q, slices.DeleteFunc(slices.Clone(q.folders), folder.isImage))
	}
	g.mu.Unlock()
	for last := (<-chan struct{})(nil); ; {
		// The processes are asked for first, so that one check follows the end of the last.
		running, started := g.options.Processes.Running()
		pause, settled := g.check(started != last)
		last = started
		var again <-chan time.Time
		if running || !settled {
			again = time.After(pause)
		}
		select {
		case <-again:
		case <-started:
		}
	}
}

// check returns how long it can be until the next, and whether every quota is known to have room.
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
		case q.rested(restAfterRoutine) && time.Since(q.walkedAt) > shortestRoutine:
			// The free space misses growth while another pod deletes, or on a disk that does not report it.
			if proctree.Ticks() != q.ticks {
				g.enforce(q, false)
			} else {
				q.walkedAt = time.Now()
			}
		}
		room := q.room()
		if room < 0 {
			settled = false
			room = (q.ceiling() - q.used) / 4 // The walk is rationed, so this is the best guess.
		}
		pause = min(pause, float64(room)/fastestGrowth)
	}
	// A full sandbox whose processes only wait is not looked at as often.
	shortest := min(max(time.Since(g.stirredAt)/100, shortestPause), calmPause)
	return max(time.Duration(pause*float64(time.Second)), shortest), settled
}

// look notes the space that each quota's disks have lost.
func (g *Guard) look() {
	lost := map[string]int64{}
	for _, q := range g.quotas {
		var most int64
		for _, f := range q.folders {
			if _, seen := lost[f.path]; !seen {
				lost[f.path] = g.lostBy(f.path)
			}
			most = max(most, lost[f.path]) // They are usually all on one disk.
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

// measure returns by how much the use has grown.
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
	q.rate, q.open = float64(growth)/time.Since(q.walkedAt).Seconds(), openFilesOf(q)
	q.large, q.fresh, q.lost, q.uploaded = w.large, w.fresh, 0, 0
	if q.used <= q.limit {
		q.withinAt = began
	}
	q.walkedAt, q.walkTime, q.ticks = time.Now(), time.Since(began), proctree.Ticks()
	return growth
}

// measureSurely walks again before it believes that the use is over level. One walk can count both a file that is
// deleted meanwhile and the one that takes its place.
func (g *Guard) measureSurely(q *quota, level int64) int64 {
	growth := g.measure(q, q.folders)
	if q.used > level {
		growth += g.measure(q, q.folders)
	}
	return growth
}

// enforce measures a quota, and stops the writers if it has grown past its ceiling.
func (g *Guard) enforce(q *quota, alarm bool) {
	began, ceiling, wasFull, lost, open := time.Now(), q.ceiling(), q.fullAt > 0, q.lost, q.open
	var growth int64
	var writers []proctree.Process
	measure := func() {
		if growth = g.measureSurely(q, ceiling); q.used > ceiling {
			tree, _ := proctree.Descendants()
			q.fullAt, writers = q.used, openWriters(tree, open, q.open, growth, began.Add(-recentTime))
			g.stop(q, writers, tree)
		}
	}
	// Writing takes processor time, so a sandbox that has used too little is not held for its neighbours' writes.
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
	// A write that is under way goes on, and must not be taken for another writer's.
	deadline := time.Now().Add(dyingTime)
	for _, writer := range writers {
		for !writer.Ended() && time.Now().Before(deadline) {
			time.Sleep(shortestPause)
		}
	}
	g.releaseReserved(q)
}

// stopHiddenWriter acts only if the use grows while it watches, since the writer may have ended by itself.
func (g *Guard) stopHiddenWriter(q *quota) (writers []proctree.Process) {
	tree, _ := proctree.Descendants()
	if suspects := busiestWriter(tree); len(suspects) > 0 {
		g.holdIfSlow(func() {
			if g.measureSurely(q, q.used) > 0 && q.fullAt > 0 {
				tree, _ = proctree.Descendants()
				q.fullAt, writers = q.used, suspects
				g.stop(q, writers, tree)
			}
		})
	}
	return writers
}

// holdIfSlow keeps the processes from writing on while a long walk finds out whether they may.
func (g *Guard) holdIfSlow(walk func()) {
	done := make(chan struct{})
	var holding sync.WaitGroup
	holding.Go(func() {
		select {
		case <-done:
			return
		case <-time.After(quickWalk):
		}
		// Inside the gate, this cannot overlap a freeze for a save and undo it.
		g.options.Gate.DoIfOpen(func() {
			ctx, cancel := context.WithTimeout(context.Background(), longestHold)
			defer cancel()
			go func() { <-done; cancel() }()
			var freezer proctree.Freezer
			defer freezer.Thaw()
			_ = freezer.Freeze(ctx) // The walk is right either way.
			<-ctx.Done()
		})
	})
	walk()
	close(done)
	holding.Wait()
}
