package sleep

import (
	"errors"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var forkCases = []suite.Case{{
	Name:      "forks-diverge",
	Behaviour: "Five forks carry on from one Python process of 256 MiB, each with its own hostname, address, counter and files.",
	Needs:     guestAnd(cluster.MemorySleep),
	On:        cluster.GVisor,
	Fix:       fixMemory,
	Run:       forksDiverge,
}, {
	Name:      "snapshot-refuses-volume",
	Behaviour: "A snapshot of a sandbox that has a PersistentVolumeClaim is refused, and the sandbox carries on.",
	Needs:     guestAnd(cluster.NodeAgent, cluster.Storage),
	Fix:       fixture.FixSaving,
	Run: func(t *suite.T) {
		sandbox := fixture.Cold(t, withVolume(shellTemplate(t)))
		writeNotes(t, sandbox, "before")
		_, err := sandbox.Snapshot(t.Ctx, "snapshot")
		refusal, ok := errors.AsType[*sdk.SaveError](err)
		t.Expect(ok && refusal.Reason == api.ReasonRefused, "the snapshot to be Refused", "%v", err)
		suite.Equal(t, "the note in /tmp", fixture.Run(t, sandbox, "cat", "/tmp/note"), "before")
	},
}, {
	Name:      "snapshot-stays-in-namespace",
	Behaviour: "A Sandbox starts from a snapshot in its own namespace, and the same Sandbox in another namespace gets no pod.",
	Needs:     guestAnd(cluster.NodeAgent),
	Fix:       fixture.FixSaving,
	Run:       snapshotStaysInNamespace,
}}

func forksDiverge(t *suite.T) {
	source := fixture.Cold(t, memoryTemplate(t, t.Options.Images.Python))
	origin := startCounter(t, source, largeMiB)
	started := time.Now()
	forks, err := source.Fork(t.Ctx, 5)
	t.Must(err, "start five forks")
	t.Measure("five forks", time.Since(started))
	t.Eventually("the temporary snapshot to be removed", func() error { return noSnapshots(t) })

	holders := map[string]string{fixture.ReadyPod(t, fixture.ObjectOf(source)).Status.PodIP: source.Name()}
	readings := make([]reading, len(forks))
	for i, fork := range forks {
		address := fixture.ReadyPod(t, fixture.ObjectOf(fork)).Status.PodIP
		t.Expect(holders[address] == "", "each fork to have its own address", "%s and %s both have %s", holders[address], fork.Name(), address)
		holders[address] = fork.Name()
		fixture.AwaitRoute(t, fixture.To(fork))
		suite.Equal(t, "$HOSTNAME in a new command", fixture.Run(t, fork, "printenv", "HOSTNAME"), hostnameOf(t, fork)+"\n")

		last := origin
		for range i + 1 {
			last = expectNext(t, fork, last)
		}
		writeNotes(t, fork, fork.Name())
		last.Work, last.Tmp = fork.Name(), fork.Name()
		readings[i] = last
	}
	for i, fork := range forks {
		expectNext(t, fork, readings[i])
	}
	expectNext(t, source, origin)
}

func snapshotStaysInNamespace(t *suite.T) {
	template := shellTemplate(t)
	original := fixture.Sandbox(t, "sandbox", template.Spec.Blueprint)
	original.Annotations = maps.Clone(template.Annotations)
	foreign := original.DeepCopy()
	fixture.Start(t, original)
	source := fixture.Attach(t, original)
	writeNotes(t, source, "secret")
	snapshot, err := source.Snapshot(t.Ctx, "snapshot")
	t.Must(err, "take a snapshot")

	foreign.Namespace, foreign.Annotations[api.AnnotationSnapshot] = t.NewNamespace(), snapshot.Name
	t.Create(foreign)
	fork, err := t.Cluster.SDK.Fork(t.Ctx, sdk.ForkOptions{Namespace: source.Namespace(), Snapshot: snapshot.Name})
	t.Must(err, "start from the snapshot in its own namespace")
	suite.Equal(t, "the fork's note", fixture.Run(t, fork, "cat", "/tmp/note"), "secret")
	fixture.AwaitCondition(t, foreign, api.ConditionStuck, metav1.ConditionTrue, api.ReasonSnapshotUnavailable)
	fixture.ExpectNoPod(t, foreign, "the Sandbox in another namespace not to start")
}
