package detection

import (
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var responseCases = []suite.Case{{
	Name:      "quarantine-holds-until-released",
	Behaviour: "A Critical alert stops the pod. The router refuses, its client can neither resume nor delete it, its neighbour is untouched, and an operator can release it.",
	Needs:     needsWatch,
	On:        cluster.GVisor,
	Fix:       fixWatch,
	Run:       quarantine,
}, {
	Name:      "delete-removes-claim",
	Behaviour: "With the response Delete, an alert of the chosen priority removes the claim and its sandbox, and outlives them.",
	Needs:     needsWatch,
	On:        cluster.GVisor,
	Fix:       fixWatch,
	Run: func(t *suite.T) {
		respondWith(t, v1alpha1.AlertPolicy{Response: v1alpha1.ResponseDelete, MinPriority: v1alpha1.PriorityWarning})
		sandbox := claimAll(t, "suspect")[0]
		triggerLast(t, sandbox, credentials)
		t.AwaitGone(fixture.ClaimOf(sandbox), fixture.ObjectOf(sandbox), fixture.PodOf(t, fixture.ObjectOf(sandbox)))
		suite.Equal(t, "the response", awaitAlert(t, sandbox, credentials).Status.Response, v1alpha1.ResponseDelete)
	},
}, {
	Name:      "watch-follows-a-wake",
	Behaviour: "A sandbox that has been restored from its memory snapshot is watched again.",
	Needs:     append([]cluster.Feature{cluster.MemorySleep}, needsWatch...),
	On:        cluster.GVisor,
	Fix:       fixWatch,
	Run: func(t *suite.T) {
		sandbox := claimAll(t, "sleeper")[0]
		if savable := fixture.Savable(t, sandbox); savable.Reason != api.ReasonMemory {
			t.NotRun("the sandbox's memory cannot be saved: " + savable.Message)
		}
		_, err := sandbox.Suspend(t.Ctx)
		t.Must(err, "suspend the sandbox")
		memory, err := sandbox.Resume(t.Ctx)
		t.Expect(err == nil && memory.Kept, "the sandbox to resume with its memory", "%+v, %v", memory, err)
		fixture.AwaitRoute(t, fixture.To(sandbox))
		trigger(t, sandbox, miner)
		awaitAlert(t, sandbox, miner)
	},
}}

func respondWith(t *suite.T, onAlert v1alpha1.AlertPolicy) {
	t.Create(&v1alpha1.SandboxPolicy{ObjectMeta: fixture.Named(t, v1alpha1.DefaultPolicy), Spec: v1alpha1.SandboxPolicySpec{OnAlert: onAlert}})
}

func quarantine(t *suite.T) {
	respondWith(t, v1alpha1.AlertPolicy{Response: v1alpha1.ResponseQuarantine})
	sandboxes := claimAll(t, "suspect", "neighbour")
	suspect, neighbour := sandboxes[0], sandboxes[1]
	neighbourPod := fixture.ReadyPod(t, fixture.ObjectOf(neighbour)).UID
	asClient := fixture.WithClientRole(t, suspect)
	fixture.Run(t, suspect, "sh", "-c", "echo evidence > note")
	savable := fixture.Savable(t, suspect).Status == metav1.ConditionTrue
	trigger(t, suspect, credentials)
	suite.Equal(t, "the response to a Warning", awaitAlert(t, suspect, credentials).Status.Response, v1alpha1.ResponseRecord)

	t.Measure("from the trigger's start until the pod is stopping", timeToStop(t, suspect))
	alert, claim, object := awaitAlert(t, suspect, miner), fixture.ClaimOf(suspect), fixture.ObjectOf(suspect)
	fixture.AwaitNotReady(t, claim, api.ReasonQuarantined)
	t.AwaitGone(fixture.PodOf(t, object))
	fixture.To(suspect).Get(t, "/").Expect(t, http.StatusForbidden, "a quarantined sandbox")
	_, err := asClient.Resume(t.Ctx)
	t.Expect(err != nil, "a client's resume to fail", "it succeeded")
	err = asClient.Release(t.Ctx)
	t.Expect(apierrors.IsForbidden(err), "a client's delete to be refused", "%v", err)
	fixture.ExpectNoPod(t, object, "nothing to wake a quarantined sandbox")

	fixture.Run(t, neighbour, "true")
	suite.Equal(t, "the neighbour's pod", fixture.ReadyPod(t, fixture.ObjectOf(neighbour)).UID, neighbourPod)

	t.Patch(alert, `{"released":true}`)
	fixture.AwaitReady(t, claim)
	// Attach again, because the old handle's next call would fail with a report of the processes that were lost.
	note := fixture.Exec(t, fixture.Attach(t, claim), "cat", "note").Stdout
	suite.Equal(t, "whether the work folder was kept, as the Savable condition said", note == "evidence\n", savable)
}

func timeToStop(t *suite.T, sandbox *sdk.Sandbox) time.Duration {
	pod := fixture.PodOf(t, fixture.ObjectOf(sandbox))
	began := time.Now()
	go triggerLast(t, sandbox, miner)
	for ; time.Since(began) < t.Options.Patience; time.Sleep(25 * time.Millisecond) {
		var now corev1.Pod
		err := t.Kube.Get(t.Ctx, client.ObjectKeyFromObject(pod), &now)
		if apierrors.IsNotFound(err) || now.DeletionTimestamp != nil {
			return time.Since(began)
		}
		t.Must(errors.Join(err, t.Ctx.Err()), "read the pod")
	}
	t.Fail("the pod to be stopped", "it still runs after %s", t.Options.Patience)
	return 0
}
