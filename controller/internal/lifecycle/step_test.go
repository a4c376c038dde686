package lifecycle

import (
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

type edit = func(*Facts)

// running is a claimed sandbox that serves, and whose memory and files can both be saved.
func running() Facts {
	return Facts{
		Stored: Record{Phase: api.PhaseRunning}, SinceSaveFailed: -1,
		Pods: 1, Pod: &Pod{Scheduled: true, Running: true, Ready: true, Ability: Ability{HasGuest: true}},
	}
}

func stored(phase api.Phase, memory, files string) edit {
	return func(f *Facts) {
		f.Stored = Record{Phase: phase, Memory: Note{Reason: memory}, Files: Note{Reason: files}}
	}
}

func mode(mode v1alpha1.SuspendMode) edit { return func(f *Facts) { f.Mode = mode } }

func idle(activity guestwire.Activity) edit {
	return func(f *Facts) { f.Idle, f.Activity = true, &activity }
}

func snapshot(s Snapshot) edit { return func(f *Facts) { f.Snapshot = new(s) } }

func restoring(state RestoreState) edit {
	return func(f *Facts) { f.Pod.Ready, f.Pod.Restore = false, Restore{State: state, Memory: true} }
}

func onRunc(f *Facts)    { f.Pod.Ability.WhyNotMemory = "runc" }
func guestless(f *Facts) { f.Pod.Ability = Ability{WhyNotMemory: "runc", WhyNotFiles: "no guest"} }
func suspended(f *Facts) { f.Suspended = true }
func discard(f *Facts)   { f.Suspended, f.Discard = true, true }
func evicted(f *Facts)   { f.Pod.Terminating = true }
func noPod(f *Facts)     { f.Pods, f.Pod = 0, nil }
func requested(f *Facts) { f.Requested = true }

// summary names the parts of a decision that are set.
func summary(d Decision) string {
	actions := [...]string{
		StartPod: "StartPod", TendPod: "TendPod", AcknowledgeCrash: "AcknowledgeCrash", AskActivity: "AskActivity",
		Save: "Save", HurrySave: "HurrySave", StopPod: "StopPod", KillPod: "KillPod", ReplacePod: "ReplacePod",
	}
	parts := []string{string(d.Phase), actions[d.Action] + [...]string{LevelFiles: "(files)", LevelMemory: "(memory)"}[d.Level], d.KeptAwake.Reason}
	if d.Memory.Reason+d.Files.Reason != "" {
		parts = append(parts, d.Memory.Reason+"/"+d.Files.Reason)
	}
	for _, flag := range []struct {
		name string
		set  bool
	}{{"drop", d.DropSnapshot}, {"loss", d.NewLoss}, {"blocked", d.Blocked != ""}} {
		if flag.set {
			parts = append(parts, flag.name)
		}
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func TestStep(t *testing.T) {
	var (
		quiet, working, computing = guestwire.Activity{}, guestwire.Activity{Processes: 1}, guestwire.Activity{Processes: 1, Busy: true}

		fallingAsleep = stored(api.PhaseFallingAsleep, "Saving", "Saving")
		moving        = stored(api.PhaseMoving, "Saving", "Saving")
		asleep        = stored(api.PhaseAsleep, "Saved", "Saved")
		waking        = stored(api.PhaseWaking, "Restoring", "Restoring")

		both      = snapshot(Snapshot{State: Saved, HasMemory: true, HasFiles: true})
		justSaved = snapshot(Snapshot{State: Saved, HasMemory: true, HasFiles: true, OfThisPod: true})
		dropped   = snapshot(Snapshot{State: Saved, HasFiles: true, Dropped: "/data"})
		failed    = snapshot(Snapshot{State: SaveFailed, HasMemory: true, OfThisPod: true})
	)
	for _, c := range []struct {
		name  string
		edits []edit
		want  string
	}{
		{"a new sandbox starts cold", []edit{stored("", "", ""), noPod}, "Starting StartPod"},
		{"a busy sandbox is left alone", nil, "Running TendPod"},

		{"an idle guest is asked first", []edit{func(f *Facts) { f.Idle = true }}, "Running AskActivity"},
		{"a silent guest keeps it awake", []edit{func(f *Facts) { f.Idle, f.GuestSilent = true, "timeout" }}, "Running TendPod Busy"},
		{"computing is not idle", []edit{idle(computing)}, "Running TendPod Busy"},
		{"processes sleep with the memory", []edit{idle(working)}, "FallingAsleep Saving/Saving"},
		{"processes that would die keep it awake", []edit{idle(working), onRunc}, "Running TendPod ProcessesRunning"},
		{"unless the policy says Files", []edit{idle(working), onRunc, mode("Files")}, "FallingAsleep Saving/Saving"},
		{"so do files that would be lost", []edit{idle(guestwire.Activity{UnkeptFile: "/root/a"}), onRunc}, "Running TendPod Unsavable"},
		{"Memory is never downgraded", []edit{idle(quiet), onRunc, mode("Memory")}, "Running TendPod Unsavable"},
		{"with no guest it stays awake", []edit{idle(quiet), guestless}, "Running TendPod Unsavable"},
		{"Volumes is recorded before the pod goes", []edit{idle(quiet), mode("Volumes")}, "FallingAsleep VolumesOnly/VolumesOnly"},
		{"and then it goes", []edit{stored(api.PhaseFallingAsleep, "VolumesOnly", "VolumesOnly")}, "FallingAsleep StopPod VolumesOnly/VolumesOnly"},

		{"the best level is saved", []edit{fallingAsleep}, "FallingAsleep Save(memory) Saving/Saving"},
		{"or else the files", []edit{fallingAsleep, onRunc}, "FallingAsleep Save(files) Saving/Saving"},
		{"a request calls the sleep off", []edit{fallingAsleep, requested}, "Running TendPod NotStopped/NotStopped"},
		{"a saved pod goes even if it is wanted", []edit{fallingAsleep, requested, justSaved}, "FallingAsleep KillPod Saved/Saved"},
		{"a failed save keeps the pod", []edit{fallingAsleep, failed}, "Running TendPod SaveFailed/SaveFailed drop"},
		{"so does a silent node", []edit{fallingAsleep, snapshot(Snapshot{State: Saving, OfThisPod: true, Age: time.Hour})}, "Running TendPod SaveFailed/SaveFailed drop"},

		{"a suspension saves first", []edit{suspended}, "Suspending Saving/Saving"},
		{"one that cannot is refused", []edit{suspended, onRunc, mode("Memory")}, "Suspending TendPod SaveFailed/SaveFailed"},
		{"with discard the files are still saved", []edit{discard, onRunc, mode("Memory")}, "Suspending Saving/Saving"},
		{"an image with no guest just stops", []edit{suspended, guestless}, "Suspending VolumesOnly/VolumesOnly"},

		{"an eviction saves first", []edit{evicted}, "Moving Saving/Saving"},
		{"even under Volumes", []edit{moving, evicted, mode("Volumes")}, "Moving Save(files) Saving/Saving"},
		{"a spare is not saved", []edit{evicted, func(f *Facts) { f.Spare = true }}, "Moving StopPod"},
		{"the drain waits for the copy", []edit{moving, evicted, justSaved, func(f *Facts) { f.Snapshot.Leaving = true }}, "Moving Saved/Saved"},
		{"a save that was queued is hurried", []edit{fallingAsleep, evicted, snapshot(Snapshot{State: Saving, OfThisPod: true})}, "FallingAsleep HurrySave Saving/Saving"},
		{"but only once", []edit{fallingAsleep, evicted, snapshot(Snapshot{State: Saving, OfThisPod: true, Urgent: true})}, "FallingAsleep Saving/Saving"},
		{"files that it lacks are told", []edit{moving, evicted, snapshot(Snapshot{State: Saved, OfThisPod: true, Missing: "a"})}, "Moving KillPod MemoryLost/Saved loss"},
		{"failed memory leaves the files to try", []edit{moving, evicted, failed}, "Moving SaveFailed/Saving drop"},
		{"which are tried", []edit{stored(api.PhaseMoving, "SaveFailed", "Saving"), evicted}, "Moving Save(files) SaveFailed/Saving"},
		{"ended processes are told", []edit{moving, evicted, snapshot(Snapshot{State: Saved, OfThisPod: true, EndsProcesses: true})}, "Moving KillPod MemoryLost/Saved loss"},
		{"so is an eviction with no guest", []edit{evicted, guestless}, "Moving MemoryLost/FilesLost loss"},
		{"a silent node may come back", []edit{evicted, func(f *Facts) { f.Pod.NodeLost = true }}, "Unready TendPod"},
		{"a pod that vanishes is told before the next starts", []edit{noPod}, "Waking MemoryLost/FilesLost loss"},
		{"a crash keeps the files", []edit{func(f *Facts) { f.Pod.Crash = "137" }}, "Waking MemoryLost/NotStopped loss"},
		{"unless they were in the container", []edit{func(f *Facts) { f.Pod.Crash, f.Pod.CrashLosesFiles = "137", true }}, "Waking MemoryLost/FilesLost loss"},
		{"a finished command has lost nothing", []edit{func(f *Facts) { f.Pod.Ended = "done" }}, "Finished TendPod"},
		{"the kubelet's own eviction has", []edit{func(f *Facts) { f.Pod.Ended, f.Pod.CutShort = "pressure", true }}, "Finished MemoryLost/FilesLost loss"},

		{"a sleeper sleeps", []edit{asleep, noPod, both}, "Asleep Saved/Saved"},
		{"until it is wanted", []edit{asleep, noPod, both, requested}, "Waking StartPod(memory) Restoring/Restoring"},
		{"a deleted snapshot is told", []edit{asleep, noPod}, "Asleep MemoryLost/FilesLost loss"},
		{"so is one that went with its node", []edit{asleep, noPod, both, func(f *Facts) { f.Snapshot.GoneWith = "a" }}, "Asleep MemoryLost/FilesLost loss"},
		{"memory that no node takes is told", []edit{asleep, noPod, both, requested, func(f *Facts) { f.Snapshot.WhyNotMemory = "runsc" }}, "Waking MemoryLost/Saved loss"},
		{"and the files wake", []edit{stored(api.PhaseWaking, "MemoryLost", "Saved"), noPod, both}, "Waking StartPod(files) MemoryLost/Restoring"},
		{"a folder with no place is told first", []edit{asleep, noPod, requested, dropped}, "Waking Saved/Saved loss"},
		{"and the others wake", []edit{asleep, noPod, requested, dropped, func(f *Facts) { f.Stored.Lost = Step(*f).Lost }}, "Waking StartPod(files) Saved/Restoring"},
		{"it can be put back until then", []edit{asleep, noPod, dropped}, "Asleep Saved/Saved"},
		{"format 1 is kept until it can be used", []edit{asleep, noPod, requested, snapshot(Snapshot{State: Saved, HasMemory: true, WhyNotMemory: "runsc"})}, "Waking Saved/Saved blocked"},
		{"a failed restore keeps the snapshot", []edit{waking, both, restoring(MemoryFailed)}, "Waking TendPod MemoryLost/Restoring loss"},
		{"so does a missing image", []edit{waking, both, restoring(ImageGone)}, "Waking TendPod MemoryLost/Restoring loss"},
		{"an interrupted one loses nothing", []edit{waking, both, restoring(Interrupted)}, "Waking KillPod Restoring/Restoring"},
		{"a restore is recorded", []edit{waking, both, restoring(Restored)}, "Waking TendPod Restored/Restored"},
		{"before the snapshot goes", []edit{stored(api.PhaseWaking, "Restored", "Restored"), both, restoring(Restored)}, "Waking TendPod Restored/Restored drop"},

		{"a quarantine does not wait for long", []edit{func(f *Facts) { f.Quarantined, f.QuarantinedFor = true, time.Minute }}, "Quarantined MemoryLost/FilesLost loss"},
		{"expiry is the owner's wish", []edit{asleep, noPod, both, func(f *Facts) { f.Expired = true }}, "Expired StopPod VolumesOnly/VolumesOnly drop"},
	} {
		facts := running()
		for _, edit := range c.edits {
			edit(&facts)
		}
		if got := summary(Step(facts)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTheSavedImageIsGivenUpOnlyWhenItIsGone(t *testing.T) {
	facts := running()
	stored(api.PhaseWaking, "MemoryLost", "Restoring")(&facts)
	facts.Snapshot, facts.Pod.Restore = &Snapshot{State: Saved, HasFiles: true}, Restore{State: ImageGone}
	if facts.Stored.GaveUpImage() {
		t.Error("the image went with the memory")
	}
	first := Step(facts)
	facts.Stored = first.Record
	if second := Step(facts); first.Action == KillPod || !first.GaveUpImage() || second.Action != KillPod {
		t.Errorf("got %q and then %q, want the image given up before the pod goes", summary(first), summary(second))
	}
}
