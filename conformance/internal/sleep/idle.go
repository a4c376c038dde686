package sleep

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const (
	// busyIdle leaves a router on a slow cluster time to report that a request is still open.
	busyIdle = 5 * time.Second
	busyFor  = 3 * busyIdle
)

// These cases use suspendMode Volumes. It needs no memory sleep, and a sandbox that wrongly sleeps during a request
// loses the command, which the case then notices.
var idleCases = []suite.Case{{
	Name:      "open-stream-keeps-awake",
	Behaviour: "A silent stream keeps a sandbox awake past its idle timeout, and it sleeps once the stream ends.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixIdle,
	Run: func(t *suite.T) {
		sandbox := claimWithTimer(t)
		object := fixture.ObjectOf(sandbox)
		finish := openStream(t, sandbox)
		fixture.AwaitReady(t, object)
		fixture.ExpectAllAlong(t, busyFor, "the sandbox to stay awake while a stream is open", func() error {
			t.Get(object)
			if asleep := fixture.Condition(object, api.ConditionAsleep); asleep.Status == metav1.ConditionTrue {
				return fmt.Errorf("Asleep=True: %s", asleep.Message)
			}
			return nil
		})
		finish()
		fixture.AwaitAsleep(t, object)
	},
}, {
	Name:      "running-command-keeps-awake",
	Behaviour: "A command that outlasts the idle timeout runs to its end, and the sandbox sleeps afterwards.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixIdle,
	Run: func(t *suite.T) {
		sandbox := claimWithTimer(t)
		reply := fixture.To(sandbox).Do(t, http.MethodPost, "/execute", fmt.Sprintf(`{"command":"sleep %g && echo done"}`, busyFor.Seconds()))
		suite.Equal(t, "the command's output", fixture.Decode[struct{ Stdout string }](t, reply, "a long command").Stdout, "done\n")
		fixture.AwaitAsleep(t, fixture.ObjectOf(sandbox))
	},
}, {
	Name:      "many-callers-one-wake",
	Behaviour: "Fifty callers at once wake a sandbox with one new pod, and none fails.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixIdle,
	Run:       manyCallersOneWake,
}, {
	Name:      "stranger-does-not-wake",
	Behaviour: "A caller with no credentials, a false token or another namespace's account is refused and wakes nothing.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixIdle,
	Run: func(t *suite.T) {
		policy, sandbox := fixture.DefaultPolicy(t, v1alpha1.SuspendVolumes), fixture.Cold(t, shellTemplate(t))
		route, outsider := fixture.To(sandbox), fixture.TenantToken(t, t.NewNamespace(), "agent")
		fixture.PutToSleep(t, policy, sandbox)
		route.Anonymous().Get(t, "/").Expect(t, http.StatusUnauthorized, "a request with no credentials")
		route.As("not-a-token").Get(t, "/").Expect(t, http.StatusUnauthorized, "a false token")
		route.As(outsider).Get(t, "/").Expect(t, http.StatusForbidden, "another namespace's service account")
		fixture.ExpectNoPod(t, fixture.ObjectOf(sandbox), "the sandbox to stay asleep after refused requests")
		route.Get(t, "/").Expect(t, http.StatusOK, "an authorised request to a sleeping sandbox")
	},
}, {
	Name:      "suspended-stays-suspended",
	Behaviour: "A request to a sandbox that was suspended on purpose gets 502 Suspended and doesn't wake it; resuming does.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixIdle,
	Run: func(t *suite.T) {
		sandbox := claimWithTimer(t)
		route, object := fixture.To(sandbox), fixture.ObjectOf(sandbox)
		t.Patch(object, `{"spec":{"operatingMode":%q}}`, agents.ModeSuspended)
		fixture.AwaitCondition(t, object, api.ConditionSuspended, metav1.ConditionTrue, api.ReasonPodTerminated)
		resp, err := route.Open(t, http.MethodGet, "/", "")
		t.Must(err, "get an answer from the router")
		defer resp.Body.Close()
		suite.Equal(t, "the status", resp.StatusCode, http.StatusBadGateway)
		suite.Equal(t, "the router's reason", resp.Header.Get(routerwire.HeaderError), string(routerwire.CodeSuspended))
		fixture.ExpectNoPod(t, object, "the sandbox to stay suspended after a request")
		_, err = sandbox.Resume(t.Ctx)
		t.Must(err, "resume the sandbox")
		fixture.AwaitRoute(t, route)
	},
}, {
	Name:      "volumes-mode-keeps-volume-only",
	Behaviour: "With suspendMode Volumes, a woken sandbox has its volume, has lost its other files, and says so.",
	Needs:     guestAnd(cluster.Storage),
	Fix:       fixIdle,
	Run: func(t *suite.T) {
		policy, sandbox := fixture.DefaultPolicy(t, v1alpha1.SuspendVolumes), fixture.Cold(t, withVolume(shellTemplate(t)))
		writeEverywhere(t, sandbox)
		fixture.PutToSleep(t, policy, sandbox)
		fixture.AwaitCondition(t, fixture.ClaimOf(sandbox), api.ConditionMemoryKept, metav1.ConditionFalse, api.ReasonVolumesOnly)
		fixture.AwaitCondition(t, fixture.ClaimOf(sandbox), api.ConditionFilesKept, metav1.ConditionFalse, api.ReasonVolumesOnly)
		suite.Equal(t, "the number of snapshots", len(fixture.Snapshots(t)), 0)
		expectOnlyVolume(t, sandbox)
	},
}}

// claimWithTimer returns a sandbox whose idle timeout is already in force.
func claimWithTimer(t *suite.T) *sdk.Sandbox {
	policy, sandbox := fixture.DefaultPolicy(t, v1alpha1.SuspendVolumes), fixture.Cold(t, shellTemplate(t))
	fixture.SetIdleTimeout(t, policy, busyIdle)
	object := fixture.ObjectOf(sandbox)
	t.Await(object, "get its policy's idle timeout", func() bool { return object.Annotations[api.AnnotationIdleTimeout] != "" })
	return sandbox
}

func writeEverywhere(t *suite.T, sandbox *sdk.Sandbox) {
	fixture.Run(t, sandbox, "sh", "-c", "echo volume >/data/note && sync /data/note && echo work >note && echo tmp >/tmp/note")
}

func expectOnlyVolume(t *suite.T, sandbox *sdk.Sandbox) {
	suite.Equal(t, "the notes that are left", fixture.Exec(t, sandbox, "cat", "/data/note", "note", "/tmp/note").Stdout, "volume\n")
}

func manyCallersOneWake(t *suite.T) {
	policy, sandbox := fixture.DefaultPolicy(t, v1alpha1.SuspendVolumes), fixture.Cold(t, shellTemplate(t))
	fixture.PutToSleep(t, policy, sandbox)
	pods, err := t.Kube.Watch(t.Ctx, &corev1.PodList{}, client.InNamespace(t.Namespace()))
	t.Must(err, "watch the pods")
	defer pods.Stop()

	var callers errgroup.Group
	for range 50 {
		callers.Go(func() error {
			resp, err := fixture.To(sandbox).Open(t, http.MethodGet, "/", "")
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
			if resp.StatusCode != http.StatusOK {
				return fmt.Errorf("%s %s", resp.Status, body)
			}
			return err
		})
	}
	finish := openStream(t, sandbox) // Keep the sandbox awake, or a late caller could find it asleep again.
	t.Must(callers.Wait(), "get 200 for each of 50 callers")
	serving := fixture.ReadyPod(t, fixture.ObjectOf(sandbox))
	finish()

	for event := range pods.ResultChan() {
		if pod, ok := event.Object.(*corev1.Pod); ok && event.Type == watch.Added {
			suite.Equal(t, "the UID of the first new pod, which should still serve,", pod.UID, serving.UID)
			return
		}
	}
	t.Fail("to see the new pod being created", "the watch ended first")
}
