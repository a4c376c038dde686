package diskguard

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
)

// release records that the guard freed reserved space, and the message that tells the user so.
type release struct {
	at      time.Time
	message string
}

type freshFile struct {
	path string
	id   inode
	// counted is how many bytes the file adds to the quota's usage.
	counted int64
}

// releaseReserved brings a quota back under its limit, if fallocate caused the excess. One fallocate call can reserve
// any amount at once, so killing its caller would be too late. Reserved space and holes both read as zeros, so turning
// one into the other changes no file's contents.
func (g *Guard) releaseReserved(q *quota) {
	if q.used <= q.limit || len(q.fresh) == 0 {
		return
	}
	g.releasing.Store(true)
	defer g.releasing.Store(false)
	state, used := q.state(), q.used
	slices.SortFunc(q.fresh, func(a, b freshFile) int { return cmp.Compare(b.counted, a.counted) })
	// Work inside the gate, so that this thaw cannot undo a freeze for a save.
	g.options.Gate.DoIfOpen(func() {
		ctx, cancel := context.WithTimeout(context.Background(), longestHold)
		defer cancel()
		var freezer proctree.Freezer
		defer freezer.Thaw()
		if freezer.Freeze(ctx) != nil {
			return // A process that still runs could write to the space as it is released, and lose its data.
		}
		for _, file := range q.fresh {
			if used <= q.full() {
				break
			}
			left, err := hollow(file.path, file.id)
			if err != nil {
				slog.Warn("cannot release a file's unwritten space", "path", file.path, "error", err)
			} else if left < file.counted {
				used -= file.counted - left
				g.noteHoles(file.id, left)
			}
		}
	})
	released := q.used - used
	if released < leeway {
		return
	}
	g.look()
	g.measure(q, q.folders)
	g.release = release{time.Now(), fmt.Sprintf(
		"%s. So %s that files had reserved but not written was released; their lengths and contents are unchanged. %s",
		state, bytesize.Format(released), q.fix())}
	slog.Warn("released reserved disk space", "cause", g.release.message)
}

// noteHoles lowers the estimated disk usage of a file that has been hollowed. On gVisor, a walk cannot see the new
// holes.
func (g *Guard) noteHoles(id inode, left int64) {
	for _, q := range g.quotas {
		if file, known := q.large[id]; known {
			file.counted = min(file.counted, left)
			q.large[id] = file
		}
	}
}
