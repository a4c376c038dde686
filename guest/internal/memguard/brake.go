package memguard

import (
	"slices"
	"sync/atomic"

	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
)

// brake pauses the large processes while the guard picks one to kill and waits for its memory to be freed. Otherwise
// several processes that allocate at once could leave the guard too little CPU time to list them before the limit.
type brake struct {
	// large holds the large processes, listed in advance as the usage neared the limit. usedWhenListed is the memory usage,
	// in bytes, at that listing.
	large          atomic.Pointer[[]proctree.Process]
	usedWhenListed int64
	listing        atomic.Bool
}

// prepare lists the processes in the background, if the use is near the limit and has changed.
func (b *brake) prepare(now reading) {
	step := reserve(now.limit)
	if now.free() > 5*step || max(now.used-b.usedWhenListed, b.usedWhenListed-now.used) < step/2 || b.listing.Swap(true) {
		return
	}
	b.usedWhenListed = now.used
	go func() {
		defer b.listing.Store(false)
		tree, _ := proctree.Descendants()
		b.large.Store(new(largeWithParents(tree, step/4)))
	}()
}

// apply pauses the processes that the last listing found.
func (b *brake) apply(freezer *proctree.Freezer) {
	if large := b.large.Load(); large != nil {
		freezer.Hold(*large)
	}
}

// largeWithParents returns the processes of at least the given resident size, and their ancestors. The ancestors are
// included so that a shell is paused before its job, and so never sees the job stop.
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
