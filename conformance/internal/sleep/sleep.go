// Package sleep checks idle sleep, waking, suspension, snapshots and forks.
//
// A case that needs a sandbox awake for a while either sets the idle timeout late
// or holds a stream open, so that a slow cluster doesn't put it to sleep early.
package sleep

import (
	"slices"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// Profile holds the sleep cases. The forks come first, because they take longest.
var Profile = suite.Profile{Name: "sleep", Cases: slices.Concat(forkCases, memoryCases, idleCases, timerCases)}

const (
	fixIdle   = "Check that the controller and the router are of one release, that both are running, and that their clocks agree."
	fixMemory = "Check that every node with the label paddock.dev/memory-sleep has runsc behind Paddock's wrapper, and read its node agent's log."
)

func guestAnd(features ...cluster.Feature) []cluster.Feature {
	return slices.Concat(fixture.NeedsGuest, features)
}
