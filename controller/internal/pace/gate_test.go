package pace

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestGateIsBusyThroughABurstButNotForEver(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	gate := NewGate(clock)
	expect := func(after time.Duration, busy bool, when string) {
		t.Helper()
		if clock.Step(after); gate.Busy() != busy {
			t.Errorf("%s: Busy is %v", when, !busy)
		}
	}
	expect(0, false, "at first")
	first, second := gate.Serve(), gate.Serve()
	first()
	expect(2*minLinger, true, "with one claim left")
	second()
	expect(minLinger/2, true, "between claims")
	done := gate.Serve()
	expect(longestYield-minLinger, false, "in an endless burst")
	done()
	expect(maxLinger, false, "after the burst")
	defer gate.Serve()()
	expect(0, true, "in the next burst")
}

func TestTheGateLingersAsLongAsAClaimTook(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	gate := NewGate(clock)
	done := gate.Serve()
	clock.Step(200 * time.Millisecond)
	done()
	if clock.Step(199 * time.Millisecond); !gate.Busy() {
		t.Error("open too soon")
	}
	if clock.Step(time.Millisecond); gate.Busy() {
		t.Error("shut too long")
	}
	defer gate.Serve()()
	if clock.Step(longestYield); !gate.Busy() {
		t.Error("open though claims are slow")
	}
	if clock.Step(longestSlowYield); gate.Busy() {
		t.Error("shut for ever")
	}
}

func TestPostponedWorkWaitsForALullButNotForEver(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	gate := NewGate(clock)
	for second := range 6 {
		gate.Serve()()
		clock.Step(time.Second)
		if put, want := gate.Postpone("old") > 0, time.Duration(second)*time.Second < longestYield; put != want {
			t.Errorf("after %d s of claims, postponed is %v", second, put)
		}
	}
	if gate.Postpone("new") == 0 {
		t.Error("new work was not postponed")
	}
	if clock.Step(lull); gate.Postpone("new") > 0 {
		t.Error("work is postponed in a lull")
	}
}
