package durability

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var sleepCases = slices.Concat(atEachLevel(suite.Case{
	Name:      "sleep-keeps-files",
	Behaviour: "A sandbox that slept has its work folder and /tmp, with their modes, links and times.",
}, sleepKeepsFiles), atEachLevel(suite.Case{
	Name:      "suspend-keeps-files",
	Behaviour: "A sandbox that is suspended and resumed has its files.",
}, suspendKeepsFiles), atEachLevel(suite.Case{
	Name:      "fork-keeps-files",
	Behaviour: "A fork has its own copy of the files as they were at the snapshot, and the original carries on.",
}, forkKeepsFiles), []suite.Case{{
	Name:      "lossy-suspend-is-refused",
	Behaviour: "A suspend that would end a process is refused. Told to discard, it ends the process and keeps the files.",
	Needs:     needsSaving,
	Fix:       fixture.FixSaving,
	Run:       lossySuspendIsRefused,
}})

func sleepKeepsFiles(t *suite.T, at level) {
	b := newBox(t, at)
	claim := fixture.ClaimOf(b.Sandbox)
	fixture.PutToSleep(t, b.policy, b.Sandbox)
	fixture.AwaitCondition(t, claim, api.ConditionFilesKept, metav1.ConditionTrue, api.ReasonSaved)
	b.expectIntact(t)
	fixture.AwaitCondition(t, claim, api.ConditionFilesKept, metav1.ConditionTrue, api.ReasonRestored)
	suite.Equal(t, "the Lost condition's message", fixture.Condition(claim, api.ConditionLost).Message, "")
}

func suspendKeepsFiles(t *suite.T, at level) {
	b := newBox(t, at)
	// Suspend with the kubeconfig's identity. Suspend may ask the guest about its processes, and the client role is not
	// allowed to port-forward to the router.
	kept, err := b.Suspend(t.Ctx)
	expectKept(t, "suspend", at, kept, err)
	t.AwaitGone(fixture.PodOf(t, fixture.ObjectOf(b.Sandbox)))
	kept, err = fixture.WithClientRole(t, b.Sandbox).Resume(t.Ctx)
	expectKept(t, "resume", at, kept, err)
	fixture.AwaitRoute(t, fixture.To(b.Sandbox))
	b.expectIntact(t)
}

func expectKept(t *suite.T, call string, at level, kept sdk.Memory, err error) {
	t.Must(err, call+" the sandbox")
	t.Expect(kept.FilesKept, "the "+call+" to say that the files are kept", "%+v", kept)
	t.Expect(kept.Kept == (at == memoryLevel), "the "+call+" to say truly whether the memory is kept", "%+v", kept)
}

func forkKeepsFiles(t *suite.T, at level) {
	original := newBox(t, at)
	if at != memoryLevel {
		original.startJob(t) // The snapshot pauses this job, and must resume it afterwards.
	}
	snapshot, err := original.Snapshot(t.Ctx, "snapshot")
	t.Must(err, "take a snapshot")
	fixture.Run(t, original.Sandbox, "touch", "later")

	fork := *original
	fork.Sandbox, err = t.Cluster.SDK.Fork(t.Ctx, sdk.ForkOptions{
		Namespace: t.Namespace(), Snapshot: snapshot.Name, Lease: sdk.NoLease,
	})
	t.Must(err, "start a fork")
	fixture.AwaitRoute(t, fixture.To(fork.Sandbox))
	object := fixture.ObjectOf(fork.Sandbox)
	fixture.AwaitCondition(t, object, api.ConditionFilesKept, metav1.ConditionTrue, api.ReasonRestored)
	if at == memoryLevel {
		fork.expectIntact(t)
	} else {
		fixture.AwaitCondition(t, object, api.ConditionMemoryKept, metav1.ConditionFalse, api.ReasonFilesOnly)
		fork.expectJobEnded(t)
	}
	later := fixture.Exec(t, fork.Sandbox, "test", "-e", "later").ExitCode == 0
	t.Expect(!later, "the fork to lack a file that was written after the snapshot", "it has the file")
	fixture.Run(t, fork.Sandbox, "sh", "-c", "echo changed >tree/private && rm /tmp/tree/program")
	original.expectIntact(t)
}

func lossySuspendIsRefused(t *suite.T) {
	b := newBox(t, fallbackLevel)
	b.startJob(t)
	pod := b.pod(t)
	expectLossy(t, b.Sandbox)
	b.expectIntact(t)
	b.expectSamePod(t, pod)

	kept, err := b.SuspendAndDiscard(t.Ctx)
	expectKept(t, "suspend", fallbackLevel, kept, err)
	kept, err = b.Resume(t.Ctx)
	expectKept(t, "resume", fallbackLevel, kept, err)
	b.awaitNewPod(t, pod)
	b.expectJobEnded(t)
}

func expectLossy(t *suite.T, sandbox *sdk.Sandbox) {
	_, err := sandbox.Suspend(t.Ctx)
	_, refused := errors.AsType[*sdk.LossyError](err)
	t.Expect(refused, "the suspend to be refused with a LossyError", "%v", err)
}
