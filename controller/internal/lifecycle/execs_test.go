package lifecycle

import (
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func TestProcessesThatGVisorDoesNotRestore(t *testing.T) {
	var (
		execs = idle(guestwire.Activity{Processes: 1, Execs: []string{"sleep"}})
		saved = snapshot(Snapshot{State: Saved, HasMemory: true, HasFiles: true, OfThisPod: true, EndsProcesses: true})
		left  = snapshot(Snapshot{State: Saved, HasMemory: true, HasFiles: true, EndsProcesses: true})
	)
	for _, c := range []struct {
		name  string
		edits []edit
		want  string
		told  bool
	}{
		{"keep a sandbox awake", []edit{execs}, "Running TendPod ProcessesRunning", false},
		{"even under Memory", []edit{execs, mode("Memory")}, "Running TendPod ProcessesRunning", false},
		{"but not under Files", []edit{execs, mode("Files")}, "FallingAsleep Saving/Saving", false},
		{"are a loss in an eviction", []edit{stored(api.PhaseMoving, "Saving", "Saving"), evicted, saved}, "Moving KillPod Saved/Saved loss", true},
		{"or if they came as it fell asleep", []edit{stored(api.PhaseFallingAsleep, "Saving", "Saving"), saved}, "FallingAsleep KillPod Saved/Saved loss", true},
		{"but not in a suspension", []edit{stored(api.PhaseSuspending, "Saving", "Saving"), suspended, saved}, "Suspending KillPod Saved/Saved", true},
		{"leave the others to wake", []edit{stored(api.PhaseAsleep, "Saved", "Saved"), noPod, requested, left}, "Waking StartPod(memory) Restoring/Restoring", false},
		{"and are told again then", []edit{stored(api.PhaseWaking, "Restoring", "Restoring"), left, restoring(Restored)}, "Waking TendPod Restored/Restored", true},
	} {
		facts := running()
		for _, edit := range c.edits {
			edit(&facts)
		}
		if got := Step(facts); summary(got) != c.want || (got.Memory.Message == api.MessageExecsEnded) != c.told {
			t.Errorf("%s: got %q with %q, want %q", c.name, summary(got), got.Memory.Message, c.want)
		}
	}
}
