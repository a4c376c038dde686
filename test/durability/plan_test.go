package durability_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

var (
	seed      = flag.Uint64("seed", 1, "the seed of the random steps")
	stepCount = flag.Int("steps", 300, "how many random steps to take")
)

const population = 10

type action string

// What a step does to one sandbox.
const (
	write    action = "write"
	sleep    action = "sleep"
	suspend  action = "suspend"
	wake     action = "wake"
	fork     action = "fork"
	evict    action = "evict"
	oversize action = "oversize"
	shim     action = "kill-shim"
)

// What a step does to the cluster.
const (
	drain      action = "drain"
	controller action = "kill-controller"
	agent      action = "kill-node-agent"
)

// A step draws from these, so repeats are weights. The empty action does nothing.
var (
	whenAwake  = []action{write, write, write, write, write, write, write, sleep, sleep, suspend, fork, evict, evict, oversize, shim}
	whenAsleep = []action{wake, write, ""}
	onCluster  = []action{drain, controller, agent, agent, "", "", "", "", "", ""}
)

// step is an action on the sandbox or the node with an index.
type step struct {
	action action
	target int
}

func (s step) String() string { return fmt.Sprint(s.action, "-", s.target) }

// plan returns rounds of steps. Those of a round run at once: at most one on the cluster, and one on each sandbox.
func plan(seed uint64, steps int) (rounds [][]step) {
	random := rand.New(rand.NewPCG(seed, 0))
	draw := func(from []action) action { return from[random.IntN(len(from))] }
	var asleep [population]bool
	deck := slices.Clone(onCluster)
	for steps > 0 {
		// The cluster's faults are dealt from a deck, because a run has too few rounds for chance to bring up each one.
		if len(rounds)%len(deck) == 0 {
			random.Shuffle(len(deck), reflect.Swapper(deck))
		}
		fault := deck[len(rounds)%len(deck)]
		round := []step{{fault, random.IntN(2)}}
		for i := range population {
			next := draw(whenAwake)
			if asleep[i] {
				next = draw(whenAsleep)
			}
			if next == shim && fault == drain {
				next = write // The kubelet restarts nothing in a terminating pod, so there would be no guest left to save it.
			}
			asleep[i] = next == "" || next == sleep || next == suspend
			round = append(round, step{next, i})
		}
		round = slices.DeleteFunc(round, func(s step) bool { return s.action == "" })
		round = round[:min(len(round), steps)]
		rounds, steps = append(rounds, round), steps-len(round)
	}
	return rounds
}

func tally(rounds [][]step) map[action]int {
	counts := map[action]int{}
	for _, s := range slices.Concat(rounds...) {
		counts[s.action]++
	}
	return counts
}

func TestDefaultPlanIsRepeatableAndHasEveryAction(t *testing.T) {
	rounds := plan(1, 300)
	if steps := len(slices.Concat(rounds...)); steps != 300 || !reflect.DeepEqual(rounds, plan(1, 300)) {
		t.Errorf("the plan has %d steps, or differs from the next of the same seed", steps)
	}
	counts := tally(rounds)
	for _, a := range slices.Concat(whenAwake, whenAsleep, onCluster) {
		if a != "" && counts[a] < 2 {
			t.Errorf("the plan has %s %d times, want at least twice", a, counts[a])
		}
	}
	t.Logf("%d rounds: %v", len(rounds), counts)
}
