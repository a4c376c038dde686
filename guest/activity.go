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

// activity recognizes the guest's descendants by a mark, which must be set before the first child starts.
func init() { proctree.MarkDescendants() }

// activity reports the processes that a save would end and, unless processesOnly is set, a file that it would leave
// out.
func (s *sandbox) activity(processesOnly bool) (guestwire.Activity, error) {
	activity, err := proctree.Activity(s.unusedKernels)
	if !processesOnly && proctree.LeadsContainer() {
		activity.UnkeptFile = unkept.File("/", slices.Collect(maps.Values(s.opts.kept)), startedAt)
	}
	return activity, err
}
