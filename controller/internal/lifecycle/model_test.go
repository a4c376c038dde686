package lifecycle

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// model is a simulated cluster with one sandbox. A number stands for the contents of its files.
type model struct {
	Facts
	random  *rand.Rand
	ability Ability
	// These are the files in the pod, in the snapshot, and as the user was last told they are.
	inPod, inSnapshot, acknowledged int
	crashes                         int
	// told means that the Record has announced the loss of the acknowledged files. struck means that something
	// happened which can justify a loss.
	told, struck bool
	history      []string
}

// control takes one step. A controller that is killed acts, and fails to store the Record.
func (m *model) control(killed bool) {
	d := Step(m.Facts)
	m.history = append(m.history, fmt.Sprintf("  %s (killed: %v)", summary(d), killed))
	if d.DropSnapshot {
		m.Snapshot = nil
	}
	switch d.Action {
	case StartPod:
		m.Pods, m.Pod, m.inPod = 1, &Pod{Scheduled: true, Ability: m.ability}, 0
		if d.Level != LevelNone {
			m.Pod.Restore = Restore{State: Pending, Memory: d.Level == LevelMemory}
		}
	case Save:
		m.Snapshot = &Snapshot{State: Saving, OfThisPod: true, HasFiles: true, HasMemory: d.Level == LevelMemory}
	case AskActivity:
		m.Activity = &guestwire.Activity{}
	case AcknowledgeCrash:
		m.Pod.Crash = ""
	case StopPod, KillPod, ReplacePod:
		m.Pod.Terminating, m.Pod.Ended = true, "dismissed"
	}
	if killed {
		return
	}
	m.Stored, m.told = d.Record, m.told || (d.NewLoss && d.Lost.Reason == api.ReasonFilesLost)
	if d.Phase == api.PhaseRunning {
		m.Requested = false
	}
}

func (m *model) losePod() {
	if m.Pods, m.Pod = 0, nil; m.Snapshot != nil {
		m.Snapshot.OfThisPod = false
	}
}

// progress does what a healthy kubelet and node agent would do next.
func (m *model) progress() {
	switch pod, snapshot := m.Pod, m.Snapshot; {
	case pod == nil:
	case pod.Ended != "":
		m.losePod()
	case snapshot != nil && snapshot.OfThisPod && snapshot.State == Saving:
		snapshot.State, m.inSnapshot = Saved, m.inPod
	case pod.Restore.State == Pending && snapshot == nil:
		pod.Restore.State = FilesFailed
	case pod.Restore.State == Pending:
		pod.Restore.State, pod.Running, snapshot.Used, m.inPod = Restored, true, snapshot.Used || pod.Restore.Memory, m.inSnapshot
	case pod.Restore.State == Cold || pod.Restore.State == Restored:
		pod.Running, pod.Ready = true, true
	}
}

// use is a request, which the router lets through to a Running sandbox whose pod answers.
func (m *model) use() error {
	m.Idle, m.Activity, m.Requested = false, nil, m.Stored.Phase != api.PhaseRunning
	if m.Stored.Phase != api.PhaseRunning || m.Pod == nil || !m.Pod.Ready || m.Pod.Ended != "" || (m.Snapshot != nil && m.Snapshot.OfThisPod) {
		return nil
	}
	if m.inPod != m.acknowledged && (!m.told || !m.struck) {
		return fmt.Errorf("it serves files %d and not %d; told: %v, with a cause: %v", m.inPod, m.acknowledged, m.told, m.struck)
	}
	m.acknowledged++
	m.inPod, m.told = m.acknowledged, false
	return nil
}

// disturb makes one thing happen. Only with disasters may it be something that destroys files.
func (m *model) disturb(disasters bool) {
	event, pod, snapshot := m.random.IntN(9), m.Pod, m.Snapshot
	m.history = append(m.history, fmt.Sprint("event ", event))
	switch {
	case event == 0:
		m.Idle = true
	case event == 1:
		m.Suspended, m.SinceSaveFailed = !m.Suspended, -1
	case event == 2 && pod != nil && (pod.Running || pod.Restore.State != Cold):
		pod.Terminating = true
	case event == 3 && pod != nil && pod.Ready && !pod.Terminating:
		m.crashes++
		pod.Crash, pod.Ready = fmt.Sprint("crash ", m.crashes), false
	case event == 4 && snapshot != nil && snapshot.State == Saving:
		snapshot.State, m.SinceSaveFailed = SaveFailed, 0
	case event == 5 && pod != nil && pod.Restore.State == Pending && pod.Restore.Memory && snapshot != nil:
		pod.Restore.State, snapshot.Used = MemoryFailed, true
	case event == 6:
		m.SinceSaveFailed = time.Hour
	case event == 7 && disasters:
		m.struck = true
		m.losePod()
	case event == 8 && disasters:
		m.Snapshot, m.struck = nil, true
	}
}

func (m *model) run(disasters bool) error {
	for range 300 {
		switch n := m.random.IntN(10); {
		case n < 4:
			m.control(n == 0)
		case n < 7:
			m.progress()
		case n < 8:
			if err := m.use(); err != nil {
				return err
			}
		default:
			m.disturb(disasters)
		}
	}
	m.Suspended, m.SinceSaveFailed = false, -1
	for range 20 {
		if err := m.use(); err != nil {
			return err
		}
		m.control(false)
		m.progress()
	}
	if m.Stored.Phase != api.PhaseRunning || m.Snapshot != nil {
		return fmt.Errorf("it ends in %s with the snapshot %+v", m.Stored.Phase, m.Snapshot)
	}
	return nil
}

func TestFilesAreLostOnlyToADisasterAndNeverInSilence(t *testing.T) {
	for seed := range uint64(3000) {
		m := &model{random: rand.New(rand.NewPCG(seed, 0)), Facts: Facts{SinceSaveFailed: -1}, ability: Ability{HasGuest: true}}
		m.Mode = []v1alpha1.SuspendMode{"", v1alpha1.SuspendFiles, v1alpha1.SuspendMemory}[m.random.IntN(3)]
		if m.random.IntN(2) == 0 {
			m.ability.WhyNotMemory = "runc"
		}
		if err := m.run(seed%2 == 0); err != nil {
			t.Fatalf("seed %d: %v, after:\n%s", seed, err, strings.Join(m.history[max(len(m.history)-40, 0):], "\n"))
		}
	}
}
