package sleep

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var timerCases = []suite.Case{{
	Name:      "max-lifetime-expires-claim",
	Behaviour: "A claim expires at its policy's maxLifetime and no sooner, and its sandbox is destroyed.",
	Needs:     []cluster.Feature{cluster.Paddock},
	Fix:       fixIdle,
	Run: func(t *suite.T) {
		policy := fixture.DefaultPolicy(t, v1alpha1.SuspendVolumes)
		t.Patch(policy, `{"spec":{"maxLifetime":"24h"}}`)
		claim := fixture.Claim(fixture.Fill(t, fixture.Template(t, fixture.Idle(t)), 0), "claim")
		sandbox := fixture.Acquire(t, claim)
		// Set the lifetime a little above the claim's age, by the cluster's clock. The expiry then comes from the
		// controller's own timer, and not from the edit to the policy.
		age := fixture.Condition(claim, api.ConditionReady).LastTransitionTime.Sub(claim.CreationTimestamp.Time)
		lifetime := max(age, 0) + 2*fixture.ShortIdle
		t.Patch(policy, `{"spec":{"maxLifetime":%q}}`, lifetime)
		fixture.AwaitNotReady(t, claim, api.ReasonClaimExpired)
		lived := fixture.Condition(claim, api.ConditionReady).LastTransitionTime.Sub(claim.CreationTimestamp.Time)
		t.Expect(lived >= lifetime, fmt.Sprintf("the claim to live for %s", lifetime), "it expired after %s", lived)
		t.AwaitGone(sandbox, fixture.PodOf(t, sandbox))
	},
}, {
	Name:      "bare-sandbox-ignores-default-timers",
	Behaviour: "A Sandbox outside any claim sleeps and expires only if it names the policy.",
	Needs:     []cluster.Feature{cluster.Paddock},
	Fix:       fixIdle,
	Run: func(t *suite.T) {
		policy := fixture.DefaultPolicy(t, v1alpha1.SuspendVolumes)
		ignores, obeys := fixture.Sandbox(t, "ignores", fixture.Idle(t)), fixture.Sandbox(t, "obeys", fixture.Idle(t))
		obeys.Annotations = map[string]string{api.AnnotationPolicy: policy.Name}
		t.Create(ignores, obeys)
		uid := fixture.ReadyPod(t, ignores).UID
		fixture.AwaitReady(t, obeys)
		fixture.SetIdleTimeout(t, policy, fixture.ShortIdle)
		fixture.AwaitAsleep(t, obeys)
		t.Patch(policy, `{"spec":{"maxLifetime":"1s"}}`)
		fixture.AwaitNotReady(t, obeys, api.ReasonSandboxExpired)
		fixture.ExpectAllAlong(t, fixture.ShortIdle, "the Sandbox that names no policy to stay Ready", func() error {
			t.Get(ignores)
			if ready := fixture.Condition(ignores, api.ConditionReady); ready.Status != metav1.ConditionTrue {
				return fmt.Errorf("%s: %s", ready.Reason, ready.Message)
			}
			return nil
		})
		suite.Equal(t, "its pod's UID", fixture.ReadyPod(t, ignores).UID, uid)
	},
}}
