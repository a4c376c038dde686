// Package durability checks that a sandbox keeps its files whatever stops its pod, and that any loss is reported.
package durability

import (
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// Profile holds the durability cases. The claim's cases come first, because a lapsed lease takes a minute to act.
var Profile = suite.Profile{
	Name:  "durability",
	Cases: slices.Concat(claimCases, sleepCases, awakeCases, limitCases, crashCases, podCases, nodeCases),
}

var needsSaving = slices.Concat(fixture.NeedsGuest, []cluster.Feature{cluster.NodeAgent})

// level is how much of a sandbox is saved.
type level int

const (
	// filesLevel keeps only the files. On a cluster with memory sleep, the policy sets suspendMode to Files.
	filesLevel level = iota
	// memoryLevel keeps the processes too.
	memoryLevel
	// fallbackLevel keeps the files of a pod whose memory can't be saved, under a policy that names no mode.
	fallbackLevel
)

// atEachLevel returns the case twice: for the Files level on each runtime class, and for the Memory level on a
// cluster that has it.
func atEachLevel(c suite.Case, run func(*suite.T, level)) []suite.Case {
	c.Needs, c.Fix = slices.Concat(needsSaving, c.Needs), fixture.FixSaving
	files, memory := c, c
	files.On, files.Run = cluster.AnyRuntime, func(t *suite.T) { run(t, filesLevel) }
	memory.On, memory.Run = cluster.GVisor, func(t *suite.T) { run(t, memoryLevel) }
	memory.Name, memory.Given = c.Name+"-with-memory", cluster.MemorySleep
	memory.Behaviour = strings.TrimSuffix(c.Behaviour, ".") + ". With memory sleep, its processes carry on."
	return []suite.Case{files, memory}
}
