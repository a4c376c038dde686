package sleep

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var memoryCases = []suite.Case{{
	Name:      "idle-sleep-keeps-memory",
	Behaviour: "An idle sandbox loses its pod, and one request gets the same Python process, with its 256 MiB, its counter, the work folder and /tmp.",
	Needs:     guestAnd(cluster.MemorySleep),
	On:        cluster.GVisor,
	Fix:       fixMemory,
	Run: func(t *suite.T) {
		policy, sandbox := fixture.DefaultPolicy(t, v1alpha1.SuspendMemory), fixture.Cold(t, memoryTemplate(t, t.Options.Images.Python))
		last := startCounter(t, sandbox, largeMiB)
		fixture.SetIdleTimeout(t, policy, fixture.ShortIdle)
		// The second round checks that a restored pod can itself be saved.
		for _, round := range []string{"first wake", "second wake"} {
			fixture.AwaitAsleep(t, fixture.ObjectOf(sandbox))
			fixture.AwaitCondition(t, fixture.ClaimOf(sandbox), api.ConditionAsleep, metav1.ConditionTrue, api.ReasonAsleep)
			fixture.AwaitCondition(t, fixture.ClaimOf(sandbox), api.ConditionMemoryKept, metav1.ConditionTrue, api.ReasonSaved)
			started := time.Now()
			last = expectNext(t, sandbox, last)
			t.Measure(round, time.Since(started))
		}
	},
}, {
	Name:      "suspend-keeps-memory",
	Behaviour: "The client role suspends and resumes a sandbox that has no policy, and its process and files carry on.",
	Needs:     guestAnd(cluster.MemorySleep),
	On:        cluster.GVisor,
	Fix:       fixMemory,
	Run: func(t *suite.T) {
		sandbox := fixture.Cold(t, memoryTemplate(t, t.Options.Images.Python))
		last, asClient := startCounter(t, sandbox, smallMiB), fixture.WithClientRole(t, sandbox)
		memory, err := asClient.Suspend(t.Ctx)
		t.Must(err, "suspend the sandbox")
		t.Expect(memory.Kept && memory.Reason == api.ReasonSaved, "the memory to be saved", "%+v", memory)
		t.AwaitGone(fixture.PodOf(t, fixture.ObjectOf(sandbox)))
		memory, err = asClient.Resume(t.Ctx)
		t.Must(err, "resume the sandbox")
		t.Expect(memory.Kept && memory.Reason == api.ReasonRestored, "the memory to be restored", "%+v", memory)
		fixture.AwaitRoute(t, fixture.To(sandbox))
		expectNext(t, sandbox, last)
		t.Eventually("the used snapshot to be removed", func() error { return noSnapshots(t) })
	},
}, {
	Name:      "lost-snapshot-keeps-volume",
	Behaviour: "A sleeping sandbox whose snapshot was deleted wakes afresh with its volume, and reports FilesLost.",
	Needs:     guestAnd(cluster.NodeAgent, cluster.Storage),
	Fix:       fixture.FixSaving,
	Run: func(t *suite.T) {
		policy, sandbox := fixture.DefaultPolicy(t, ""), fixture.Cold(t, withVolume(shellTemplate(t)))
		writeEverywhere(t, sandbox)
		fixture.PutToSleep(t, policy, sandbox)
		snapshots := fixture.Snapshots(t)
		suite.Equal(t, "the number of snapshots", len(snapshots), 1)
		t.Delete(&snapshots[0])
		t.AwaitGone(&snapshots[0])
		fixture.AwaitRoute(t, fixture.To(sandbox))
		fixture.ExpectLoss(t, sandbox, api.ReasonFilesLost)
		expectOnlyVolume(t, sandbox)
	},
}}

func noSnapshots(t *suite.T) error {
	if left := fixture.Snapshots(t); len(left) > 0 {
		return fmt.Errorf("the snapshot %s is left", left[0].Name)
	}
	return nil
}
