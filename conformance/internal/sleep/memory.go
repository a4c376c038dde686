package sleep

import (
	"context"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	sdk "github.com/paddock-sandbox/paddock/client"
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
		policy, sandbox := defaultPolicy(t, v1alpha1.SuspendMemory), claimed(t, memoryTemplate(t, t.Options.Images.Python))
		last := startCounter(t, sandbox, largeMiB)
		setIdleTimeout(t, policy, shortIdle)
		// The second time, what is saved is itself a restored pod.
		for _, round := range []string{"first wake", "second wake"} {
			awaitAsleep(t, objectOf(sandbox))
			fixture.AwaitCondition(t, claimOf(sandbox), api.ConditionAsleep, metav1.ConditionTrue, api.ReasonAsleep)
			fixture.AwaitCondition(t, claimOf(sandbox), api.ConditionMemoryKept, metav1.ConditionTrue, api.ReasonSaved)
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
		sandbox := claimed(t, memoryTemplate(t, t.Options.Images.Python))
		last, asClient := startCounter(t, sandbox, smallMiB), withClientRole(t, sandbox)
		memory, err := asClient.Suspend(t.Ctx)
		t.Must(err, "suspend the sandbox")
		t.Expect(memory.Kept && memory.Reason == api.ReasonSaved, "the memory to be saved", "%+v", memory)
		t.AwaitGone(fixture.PodOf(objectOf(sandbox)))
		memory, err = asClient.Resume(t.Ctx)
		t.Must(err, "resume the sandbox")
		t.Expect(memory.Kept && memory.Reason == api.ReasonRestored, "the memory to be restored", "%+v", memory)
		fixture.AwaitRoute(t, fixture.To(sandbox))
		expectNext(t, sandbox, last)
		t.Eventually("the used snapshot to be removed", func() error { return noSnapshots(t) })
	},
}, {
	Name:      "lost-snapshot-keeps-volume",
	Behaviour: "A sleeping sandbox whose snapshot was deleted wakes afresh with its volume, and reports MemoryLost.",
	Needs:     guestAnd(cluster.MemorySleep, cluster.Storage),
	On:        cluster.GVisor,
	Fix:       fixMemory,
	Run: func(t *suite.T) {
		policy, sandbox := defaultPolicy(t, v1alpha1.SuspendMemory), claimed(t, withVolume(memoryTemplate(t, t.Options.Images.Busybox)))
		writeEverywhere(t, sandbox)
		putToSleep(t, policy, sandbox)
		snapshots := snapshotsIn(t)
		suite.Equal(t, "the number of snapshots", len(snapshots), 1)
		t.Delete(&snapshots[0])
		t.AwaitGone(&snapshots[0])
		finish := openStream(t, sandbox)
		fixture.AwaitCondition(t, claimOf(sandbox), api.ConditionMemoryKept, metav1.ConditionFalse, api.ReasonMemoryLost)
		expectOnlyVolume(t, sandbox)
		finish()
	},
}}

func noSnapshots(t *suite.T) error {
	if left := snapshotsIn(t); len(left) > 0 {
		return fmt.Errorf("the snapshot %s is left", left[0].Name)
	}
	return nil
}

// withClientRole returns the same sandbox for a caller that has only the chart's client role.
func withClientRole(t *suite.T, sandbox *sdk.Sandbox) (attached *sdk.Sandbox) {
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "agent-sandbox-router-client"}
	config := rest.AnonymousClientConfig(t.Cluster.Config)
	config.BearerToken = fixture.TokenWithRole(t, sandbox.Namespace(), "client", role)
	paddock, err := sdk.New(sdk.Options{Config: config, RouterURL: t.Cluster.RouterURL, RouterNamespace: t.Cluster.SystemNamespace})
	t.Must(err, "connect with the client role")
	context.AfterFunc(t.Ctx, paddock.Close)
	t.Eventually("the client role to find the sandbox", func() error {
		attached, err = paddock.Attach(t.Ctx, sdk.AttachOptions{Namespace: sandbox.Namespace(), Name: sandbox.ClaimName()})
		return err
	})
	return attached
}
