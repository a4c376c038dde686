package memguard

import (
	"slices"
	"sync/atomic"

	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
)

// brake stops the large processes while the guard picks one and waits for its memory. Several that allocate at once
// would otherwise leave the guard too little of the processor to list them in time.
type brake struct {
	// large is from a listing that was made on the way to the limit, when listedAt was in use.
	large    atomic.Pointer[[]proctree.Process]
	listedAt int64
	listing  atomic.Bool
}

// prepare lists the processes in the background, if the use is near the limit and has changed.
func (b *brake) prepare(now reading) {
	step := reserve(now.limit)
	if now.free() > 5*step || max(now.used-b.listedAt, b.listedAt-now.used) < step/2 || b.listing.Swap(true) {
		return
	}
	b.listedAt = now.used
	go func() {
		defer b.listing.Store(false)
		tree, _ := proctree.Descendants()
		b.large.Store(new(largeWithParents(tree, step/4)))
	}()
}

// apply stops what the last listing found.
func (b *brake) apply(freezer *proctree.Freezer) {
	if large := b.large.Load(); large != nil {
		freezer.Hold(*large)
	}
}

// largeWithParents keeps the parents so that a shell is stopped before its job, and does not see that stop.
func largeWithParents(tree []proctree.Process, least int64) (kept []proctree.Process) {
	isParent := map[int]bool{}
	for _, p := range slices.Backward(tree) {
		if p.Resident >= least || isParent[p.PID] {
			isParent[p.Parent], kept = true, append(kept, p)
		}
	}
	slices.Reverse(kept)
	return kept
}
