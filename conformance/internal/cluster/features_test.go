package cluster

import (
	"slices"
	"testing"

	"github.com/paddock-sandbox/paddock/conformance/internal/report"
)

func TestGVisorClasses(t *testing.T) {
	found := report.Cluster{RuntimeClasses: []report.RuntimeClass{{Name: "safe", Handler: "a"}, {Name: "vm", Handler: "b"}}}
	both := map[string]string{"safe": "gvisor", "vm": "kata"}
	for name, tc := range map[string]struct {
		allowed      map[string]string
		chosen, want []string
		leftOut      int
		allows       bool
	}{
		"declared":      {allowed: both, want: []string{"safe"}, allows: true},
		"left out":      {allowed: both, chosen: []string{"vm"}, leftOut: 1, allows: true},
		"only Kata":     {allowed: map[string]string{"vm": "kata"}},
		"missing class": {allowed: map[string]string{"gone": "gvisor"}, allows: true},
	} {
		c := &Cluster{Options: Options{RuntimeClasses: tc.chosen}, Found: found, allowedClasses: tc.allowed}
		got, leftOut := c.Classes(GVisor)
		if !slices.Equal(got, tc.want) || leftOut != tc.leftOut || c.Allows(GVisor) != tc.allows {
			t.Errorf("%s: got %v, %d left out, allowed %v", name, got, leftOut, c.Allows(GVisor))
		}
	}
}
