// Package isolation checks what code in a sandbox can see and reach, on each runtime class.
//
// A probe that fails for its own reasons looks like one that was stopped, so
// whatever a case finds blocked, it also reaches from a control.
package isolation

import (
	"slices"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// Profile holds the isolation cases. The limits come first, because the kubelet is slow to notice a full disk.
var Profile = suite.Profile{Name: "isolation", Cases: slices.Concat(
	limitCases, admissionCases, kernelCases, seccompCases, filesystemCases, credentialCases, tenantCases, networkCases, egressCases,
)}

var needsPaddock = []cluster.Feature{cluster.Paddock}

// onEachRuntime completes cases that run code in a sandbox and share a fix.
func onEachRuntime(fix string, cases []suite.Case) []suite.Case {
	for i := range cases {
		cases[i].Needs, cases[i].On = fixture.NeedsGuest, cluster.AnyRuntime
		if cases[i].Fix == "" {
			cases[i].Fix = fix
		}
	}
	return cases
}
