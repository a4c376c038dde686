package proctree

import (
	"math/rand"
	"os"
	"slices"
	"testing"
	"testing/quick"
)

// No test here sends a real signal. The guest's own tests do, from a process of its own.

func TestTheTreeHoldsExactlyTheDescendants(t *testing.T) {
	property := func(seed int64) bool {
		random := rand.New(rand.NewSource(seed))
		all, root := make([]Process, 1+random.Intn(40)), 0
		for i := range all {
			// Parents may be missing, and may form circles.
			all[i] = Process{PID: i + 1, Parent: random.Intn(len(all) + 2)}
		}
		root = 1 + random.Intn(len(all))
		descends := func(p Process) bool {
			for range all {
				if p.PID == root || p.Parent < 1 || p.Parent > len(all) {
					return false
				} else if p.Parent == root {
					return true
				}
				p = all[p.Parent-1]
			}
			return false
		}
		seen := map[int]bool{root: true}
		for _, p := range descendantsOf(root, all) {
			if seen[p.PID] || !seen[p.Parent] {
				return false
			}
			seen[p.PID] = true
		}
		return !slices.ContainsFunc(all, func(p Process) bool { return p.PID != root && seen[p.PID] != descends(p) })
	}
	if err := quick.Check(property, &quick.Config{MaxCount: 2000, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestAReusedNumberAdoptsNoStranger(t *testing.T) {
	all := []Process{{PID: 5, started: 10}, {PID: 6, Parent: 5, started: 30}, {PID: 7, Parent: 6, started: 20}}
	if tree := descendantsOf(5, all); len(tree) != 1 || tree[0].PID != 6 {
		t.Errorf("got %+v", tree)
	}
	if tree := descendantsOf(0, all); len(tree) != 0 {
		t.Errorf("a root that is not listed has the descendants %+v", tree)
	}
}

func TestOnlyADescendantCanBeSignalled(t *testing.T) {
	for _, p := range []Process{{PID: os.Getpid()}, {PID: 0, descends: true}, {PID: -1, descends: true}, {PID: 1, descends: true}} {
		if p.Signal(0) == nil || p.signalGroup(0) {
			t.Errorf("%+v was not refused", p)
		}
	}
}

func FuzzAProcessCannotChooseItsParentByItsName(f *testing.F) {
	f.Add("sh")
	f.Add("a) R 1 1 1 (\n")
	f.Fuzz(func(t *testing.T, name string) {
		_, _ = parseStat(name)
		p, err := parseStat("9 (" + name + ") S 7 9 8 0 -1 0 0 0 0 0 1 2 3 4 20 0 6 0 55 1000 2 0\n")
		want := Process{Name: name, state: 'S', Parent: 7, Group: 9, Session: 8, ticks: 3, childTicks: 7, threads: 6, started: 55, Resident: 2 * int64(os.Getpagesize())}
		if err != nil || p != want {
			t.Errorf("got %+v, %v", p, err)
		}
	})
}

func TestAProbeDoesNotLast(t *testing.T) {
	earlier := []Process{{PID: 2}, {PID: 3}, {PID: 4, Name: "ended probe"}}
	later := []Process{{PID: 2, Name: "server"}, {PID: 3, Name: "probe with a number that was used before", started: 9}, {PID: 5, Name: "new probe"}}
	if got := namesOf(lasting(earlier, later)); !slices.Equal(got, []string{"server"}) {
		t.Errorf("got %q", got)
	}
}
