package guest

import (
	"maps"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
	"github.com/paddock-sandbox/paddock/guest/internal/unkept"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// startedAt is after the container's image was unpacked, and before any command ran.
var startedAt = time.Now()

// The mark by which activity knows the guest's descendants must be on the very first of them.
func init() { proctree.MarkDescendants() }

// activity says what a save would end or miss.
func (s *sandbox) activity(processesOnly bool) (guestwire.Activity, error) {
	activity, err := proctree.Activity(s.unusedKernels)
	if !processesOnly && proctree.LeadsContainer() {
		activity.UnkeptFile = unkept.File("/", slices.Collect(maps.Values(s.opts.kept)), startedAt)
	}
	return activity, err
}
