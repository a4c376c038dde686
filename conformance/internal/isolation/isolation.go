// Package isolation checks what code in a sandbox can see and reach, on each runtime class.
//
// A probe that is broken looks the same as one that was blocked. So when a case finds something blocked, it also checks
// that the same probe works from a control, such as an ordinary pod.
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

// onEachRuntime makes each case need the guest and run on every runtime class. fix is the default for its Fix.
func onEachRuntime(fix string, cases []suite.Case) []suite.Case {
	for i := range cases {
		cases[i].Needs, cases[i].On = fixture.NeedsGuest, cluster.AnyRuntime
		if cases[i].Fix == "" {
			cases[i].Fix = fix
		}
	}
	return cases
}
