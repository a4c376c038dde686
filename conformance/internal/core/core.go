// Package core checks the agent-sandbox API and its routing. A case asserts
// only what every implementation promises, unless it needs cluster.Paddock or cluster.Guest.
package core

import (
	"slices"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// Profile holds the core cases. The burst of claims runs alone, so it comes last.
var Profile = suite.Profile{Name: "core", Cases: slices.Concat(
	schemaCases, lifecycleCases, storageCases, poolCases, claimOptionCases, ownershipCases, stuckCases,
	alphaCases, earlySDKCases, routingCases, accessCases, runtimeCases, claimCases,
)}

const (
	fixController = "Check that the controller is running, and read the events and logs for a pod that could not start."
	fixRouter     = "Check that the router is running and that network policies let it reach sandboxes."
	fixExpiry     = "Check that the controller is running and that its clock agrees with this machine's."
	fixProxy      = "Check that the router is running, and that no proxy before it rewrites, buffers or refuses the request."
	fixGuest      = "Check that the controller and the guest image come from the same release, and that --image python has Python 3 and a shell."
)

func needs(features ...cluster.Feature) []cluster.Feature { return features }
