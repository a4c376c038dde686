package durability

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var awakeCases = slices.Concat([]suite.Case{{
	Name:      "job-keeps-awake",
	Behaviour: "A background job that sleep would end keeps a sandbox awake, which says why. It sleeps once the job has ended.",
	Needs:     needsSaving,
	Fix:       fixture.FixSaving,
	Run:       jobKeepsAwake,
}, {
	Name:      "memory-is-never-downgraded",
	Behaviour: "With suspendMode Memory, a sandbox whose memory can't be saved is neither put to sleep nor suspended, and says why.",
	Needs:     needsSaving,
	Fix:       fixture.FixSaving,
	Run:       memoryIsNeverDowngraded,
}}, atEachLevel(suite.Case{
	Name:      "busy-keeps-awake",
	Behaviour: "A sandbox that is computing with no request open stays awake, and says why.",
}, busyKeepsAwake))

// expectKeptAwake sets a short idle timeout, and checks that the sandbox stays awake past it, with the given reason in
// its KeptAwake condition.
func (b *box) expectKeptAwake(t *suite.T, reason string) {
	object := fixture.ObjectOf(b.Sandbox)
	expectRunning := func() {
		phase := api.PhaseOf(object.Status.Conditions)
		t.Expect(phase == api.PhaseRunning, "the sandbox to stay awake with the reason "+reason, "its phase is %s", phase)
	}
	fixture.SetIdleTimeout(t, b.policy, fixture.ShortIdle)
	t.Await(object, "have KeptAwake with the reason "+reason, func() bool {
		expectRunning()
		return fixture.Condition(object, api.ConditionKeptAwake).Reason == reason
	})
	fixture.ExpectAllAlong(t, 2*fixture.ShortIdle, "to read the Sandbox", func() error {
		t.Get(object)
		expectRunning()
		return nil
	})
}

func jobKeepsAwake(t *suite.T) {
	b := newBox(t, fallbackLevel)
	b.startJob(t)
	b.expectKeptAwake(t, api.ReasonProcessesRunning)
	b.expectIntact(t)

	fixture.Run(t, b.Sandbox, "sh", "-c", "kill "+b.job)
	b.job = ""
	fixture.PutToSleep(t, b.policy, b.Sandbox)
	b.expectIntact(t)
}

func busyKeepsAwake(t *suite.T, at level) {
	// The CPU request ensures that, even on a crowded node, the loop gets enough CPU time to count as busy.
	b := newBox(t, at, func(c *corev1.Container) { c.Resources.Requests[corev1.ResourceCPU] = resource.MustParse("200m") })
	spin := fmt.Sprintf("timeout %d sh -c 'while :; do :; done' >/dev/null 2>&1 & echo $!", t.Options.Patience/time.Second)
	spinner := strings.TrimSpace(fixture.Run(t, b.Sandbox, "sh", "-c", spin))
	b.expectKeptAwake(t, api.ReasonBusy)
	fixture.StopIdleTimer(t, b.policy)
	fixture.Run(t, b.Sandbox, "sh", "-c", "kill "+spinner)
	b.expectIntact(t)
}

func memoryIsNeverDowngraded(t *suite.T) {
	b := newBox(t, fallbackLevel)
	object, pod := fixture.ObjectOf(b.Sandbox), b.pod(t)
	t.Patch(b.policy, `{"spec":{"suspendMode":%q}}`, v1alpha1.SuspendMemory)
	fixture.AwaitCondition(t, object, api.ConditionSavable, metav1.ConditionFalse, api.ReasonUnsavable)
	b.expectKeptAwake(t, api.ReasonUnsavable)
	expectLossy(t, b.Sandbox)

	t.Patch(object, `{"spec":{"operatingMode":%q}}`, agents.ModeSuspended)
	fixture.AwaitCondition(t, object, api.ConditionMemoryKept, metav1.ConditionFalse, api.ReasonSaveFailed)
	t.Patch(object, `{"spec":{"operatingMode":%q}}`, agents.ModeRunning)
	fixture.AwaitRoute(t, fixture.To(b.Sandbox))
	b.expectIntact(t)
	b.expectSamePod(t, pod)
}
