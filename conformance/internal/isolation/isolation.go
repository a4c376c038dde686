// Package isolation checks what code in a sandbox can see and reach, on each runtime class.
package isolation

import (
	"slices"

	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// Profile holds the isolation cases.
var Profile = suite.Profile{Name: "isolation", Cases: slices.Concat(kernelCases)}
