package diskguard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
)

const (
	// leeway is how much a full quota may still grow, for the small writes that it takes to tidy up.
	leeway = bytesize.MiB
	// A walk that nothing urgent calls for waits this many times as long as the last one took.
	restAfterAlarm, restAfterRoutine = 20, 100
	shortestRoutine                  = 500 * time.Millisecond
)

// quota is one limit, and what is known of its use.
type quota struct {
	limit int64
	// folders count towards it, without what is mounted below them.
	folders []folder
	// what and setting name it in messages.
	what, setting string

	// These are from the last walk. ticks is the processes' processor time until then.
	used, ticks int64
	// rate is the growth until then, in bytes a second.
	rate float64
	open openFiles
	// fullAt is 0, or the use at which writers were last stopped.
	fullAt   int64
	walkedAt time.Time
	walkTime time.Duration
	// falseAlarm means that the last alarm came from another pod's writes.
	falseAlarm bool
	large      largeFiles
	// withinAt is when a walk last found the use within the limit, and fresh has the files that have changed since.
	withinAt time.Time
	fresh    []freshFile

	// Since then, the disk has lost this much free space, and callers have uploaded this much.
	lost, uploaded int64
}

// full is the use at which writers are stopped. The rest is for what they write between two looks, and for the
// container's log.
func (q *quota) full() int64 {
	return q.limit - min(q.limit/4, 32*bytesize.MiB+q.limit/16, bytesize.GiB)
}

// ceiling is the use that calls for stopping a writer now.
func (q *quota) ceiling() int64 {
	if q.fullAt > 0 {
		return q.fullAt + leeway
	}
	return q.full()
}

// setUsed never raises a ceiling that is set, or a slow writer would push it ahead of itself.
func (q *quota) setUsed(used int64) {
	switch q.used = used; {
	case used <= q.full():
		q.fullAt = 0
	case q.fullAt == 0 || used < q.fullAt:
		q.fullAt = used
	}
}

// room is how much more can surely be written. The disk's free space costs little to read and bounds the growth,
// but it is shared with other pods, so only a walk can show that the room is gone.
func (q *quota) room() int64 { return q.ceiling() - q.used - max(q.lost, q.uploaded) }

func (q *quota) rested(times int) bool {
	return time.Since(q.walkedAt) > time.Duration(times)*q.walkTime
}

// needsWalk reports whether to believe the disk's free space, when that says the room is gone. After a false alarm
// walks are rationed, unless the sandbox's own writes could explain this one.
func (q *quota) needsWalk() bool {
	if !q.falseAlarm || q.rested(restAfterAlarm) {
		return true
	}
	left := q.ceiling() - q.used
	return 2*q.rate*time.Since(q.walkedAt).Seconds() > float64(left) || openFilesOf(q).grownSince(q.open, everyone) > left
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

// folder is a tree on one mount.
type folder struct {
	path string
	// mounts has the mount points below it, relative to it.
	mounts map[string]bool
}

// covers takes an absolute path.
func (f folder) covers(path string) bool {
	inside, ok := strings.CutPrefix(path+"/", strings.TrimSuffix(f.path, "/")+"/")
	for mount := range f.mounts {
		ok = ok && !strings.HasPrefix(inside, mount+"/")
	}
	return ok
}

// isImage reports whether the folder is the container's root, of which only the changes count.
func (f folder) isImage() bool { return f.path == "/" }
