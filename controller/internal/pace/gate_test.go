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
	expect(2*linger, true, "with one claim left")
	second()
	expect(linger/2, true, "between claims")
	done := gate.Serve()
	expect(longestYield-linger, false, "in an endless burst")
	done()
	expect(linger, false, "after the burst")
	defer gate.Serve()()
	expect(0, true, "in the next burst")
}
