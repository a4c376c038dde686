package diskguard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
)

const (
	// leeway is how much a full quota may still grow, to allow the small writes that cleaning up needs.
	leeway = bytesize.MiB
	// After a false alarm, and between routine walks, the guard waits this many times as long as the last walk took.
	restAfterAlarm, restAfterRoutine = 20, 100
	shortestRoutine                  = 500 * time.Millisecond
	// The guard waits delayAfterExit before it walks because a process has exited. Commands often come in quick
	// succession, and one walk then covers them all.
	delayAfterExit = 2 * time.Second
)

// quota is one limit, and what is known about its usage.
type quota struct {
	limit int64
	// folders count towards the limit. Mounts below them do not.
	folders []folder
	// what describes the files in messages, and setting names the template field that sets the limit.
	what, setting string

	// used is the usage that the last walk found, and ticks is the processes' total CPU time at that walk.
	used, ticks int64
	// rate is the growth between the last two walks, in bytes a second.
	rate float64
	open openFiles
	// usedWhenFull is 0 while the quota is not full. Otherwise it is the usage at which the quota was found full or writers
	// were last killed, lowered as files are deleted.
	usedWhenFull int64
	walkedAt     time.Time
	walkTime     time.Duration
	// confirmedAt is when used was last taken to be current: at a walk, or later if no process had used any CPU time.
	confirmedAt time.Time
	// exitedAt is the time of the first exit since the last walk, or zero if there has been none.
	exitedAt time.Time
	// falseAlarm means that the last alarm came from another pod's writes.
	falseAlarm bool
	large      largeFiles
	// withinAt is when a walk last found the usage within the limit. fresh lists the files that have changed since
	// then.
	withinAt time.Time
	fresh    []freshFile

	// Since the last walk, the disk's free space has fallen by lost bytes, and callers have uploaded this many bytes.
	lost, uploaded int64
}

// full returns the usage at which writers are killed. The margin up to the limit allows for what they write between two
// checks, and for the container's log.
func (q *quota) full() int64 {
	return q.limit - min(q.limit/4, 32*bytesize.MiB+q.limit/16, bytesize.GiB)
}

// ceiling returns the usage above which a writer must be killed now. A quota that is already full gets some leeway.
func (q *quota) ceiling() int64 {
	if q.usedWhenFull > 0 {
		return q.usedWhenFull + leeway
	}
	return q.full()
}

// setUsed records the usage. It never raises the ceiling of a full quota, because a slow writer could then keep moving
// the ceiling up and never reach it.
func (q *quota) setUsed(used int64) {
	switch q.used = used; {
	case used <= q.full():
		q.usedWhenFull = 0
	case q.usedWhenFull == 0 || used < q.usedWhenFull:
		q.usedWhenFull = used
	}
}

// room returns a lower bound on how much more can be written. It assumes that all the free space that the disk has lost
// went to this sandbox. Other pods share the disk, so a negative result must be confirmed by a walk.
func (q *quota) room() int64 { return q.ceiling() - q.used - max(q.lost, q.uploaded) }

func (q *quota) rested(times int) bool {
	return time.Since(q.walkedAt) > time.Duration(times)*q.walkTime
}

// isDueAfterExit reports whether it is time to count the files that an exited process may have left.
func (q *quota) isDueAfterExit() bool {
	return !q.exitedAt.IsZero() && time.Since(q.exitedAt) > delayAfterExit && q.rested(restAfterRoutine)
}

// needsWalk reports whether to walk now, given that the disk's free space suggests that the quota is full. After a
// false alarm, walks are rate-limited, unless the sandbox's own writes could explain the new alarm.
func (q *quota) needsWalk() bool {
	if !q.falseAlarm || q.rested(restAfterAlarm) {
		return true
	}
	left := q.ceiling() - q.used
	return 2*q.rate*time.Since(q.confirmedAt).Seconds() > float64(left) || openFilesOf(q).grownSince(q.open, everyone) > left
}

func (q *quota) covers(path string) bool {
	return slices.ContainsFunc(q.folders, func(f folder) bool { return f.covers(path) })
}

func (q *quota) state() string {
	return fmt.Sprintf("%s take %s, and the limit is %s", q.what, bytesize.Format(q.used), bytesize.Format(q.limit))
}

func (q *quota) fix() string {
	if q.used > q.limit {
		return "Delete some files at once, or Kubernetes will evict the sandbox."
	}
	return fmt.Sprintf("Delete some files, or raise %s in the sandbox's template.", q.setting)
}

// folder is a directory tree on one mount.
type folder struct {
	path string
	// mounts has the mount points below it, relative to it.
	mounts map[string]bool
}

// covers reports whether an absolute path is inside the folder and not under one of its mounts.
func (f folder) covers(path string) bool {
	inside, ok := strings.CutPrefix(path+"/", strings.TrimSuffix(f.path, "/")+"/")
	for mount := range f.mounts {
		ok = ok && !strings.HasPrefix(inside, mount+"/")
	}
	return ok
}

// isImage reports whether the folder is the container's root, of which only the changes count.
func (f folder) isImage() bool { return f.path == "/" }
