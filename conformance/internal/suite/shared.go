package suite

import (
	"cmp"
	"runtime"
	"slices"
	"sync"

	"github.com/paddock-sandbox/paddock/conformance/internal/report"
)

const fixSetup = "The behaviour was not reached. Read the events: the nodes may lack the image (see --registry) or the runtime, or need a longer --wait."

// Shared is a fixture that is made once for each runtime class and node, in a namespace of its own. A case that uses it
// must leave it usable for the others.
type Shared[V any] struct {
	// Name completes the failure message "to set up ...". It must be unique in the suite.
	Name string
	// AnyNode lets cases on different nodes share it too.
	AnyNode bool
	Make    func(*T) V
}

type sharedKey struct{ name, class, node string }

type made struct {
	value any
	*state
}

// Get returns the fixture, and makes it on first use. If the set-up failed or was not run, every case that calls Get
// ends with that same result.
func (s Shared[V]) Get(t *T) V {
	key := sharedKey{s.Name, t.RuntimeClass, t.Node}
	if s.AnyNode {
		key.node = ""
	}
	once, _ := t.runner.shared.LoadOrStore(key, sync.OnceValue(func() *made {
		maker, cancel := t.runner.newT(t.RuntimeClass)
		defer cancel()
		maker.Node = key.node
		result := &made{state: maker.state}
		maker.attempt(func(t *T) { result.value = s.Make(t) })
		return result
	}))
	result := once.(func() *made)()
	t.borrowed = slices.Concat(t.borrowed, result.owned, result.borrowed)
	if result.failure != nil {
		t.failure = &report.Failure{Expected: result.failure.Expected + ", to set up " + s.Name, Seen: result.failure.Seen, Fix: cmp.Or(result.failure.Fix, fixSetup)}
		runtime.Goexit()
	}
	if result.notRun != "" {
		t.NotRun(result.notRun)
	}
	return result.value.(V)
}
