package core

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

const fixStuck = "Check that the controller is running and may read pods and write events."

var stuckCases = []suite.Case{{
	Name:      "stuck-image",
	Behaviour: "A claim whose image is missing names the image, in its Stuck condition and an Event.",
	Needs:     needs(cluster.Paddock),
	Fix:       fixStuck,
	Run: func(t *suite.T) {
		const image = "conformance.invalid/missing:1"
		blueprint := fixture.Blueprint(t, image)
		// Never pull, so that the node does not contact a registry for the made-up image.
		blueprint.PodTemplate.Spec.Containers[0].ImagePullPolicy = corev1.PullNever
		stuckClaim(t, blueprint, api.ReasonImageUnavailable, image)
	},
}, {
	Name:      "stuck-unschedulable",
	Behaviour: "A claim that no node can take says so, in its Stuck condition and an Event.",
	Needs:     needs(cluster.Paddock),
	Fix:       fixStuck,
	Run: func(t *suite.T) {
		blueprint := fixture.Idle(t)
		// Use a node selector that matches nothing. A huge resource request could evict pods or trigger an autoscaler.
		blueprint.PodTemplate.Spec.NodeSelector = map[string]string{"conformance.invalid/node": "none"}
		stuckClaim(t, blueprint, api.ReasonUnschedulable, "node")
	},
}, {
	Name:      "stuck-quota",
	Behaviour: "A claim that a quota refuses names the quota, and proceeds by itself once the quota is gone.",
	Needs:     needs(cluster.Paddock),
	Fix:       fixStuck,
	Run: func(t *suite.T) {
		quota := &corev1.ResourceQuota{ObjectMeta: fixture.Named(t, "no-pods")}
		quota.Spec.Hard = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
		t.Create(quota)
		t.Await(quota, "take effect", func() bool { return len(quota.Status.Used) > 0 })
		claim := stuckClaim(t, fixture.Idle(t), api.ReasonQuotaExceeded, quota.Name)
		t.Delete(quota)
		fixture.AwaitReady(t, claim)
		suite.Equal(t, "the Stuck condition's reason", fixture.Condition(claim, api.ConditionStuck).Reason, "")
	},
}}

// stuckClaim makes a cold claim and waits for it to report a cause that mentions detail.
func stuckClaim(t *suite.T, blueprint agents.Blueprint, reason, detail string) *extensions.SandboxClaim {
	claim := fixture.Claim(fixture.Fill(t, fixture.Template(t, blueprint), 0), "claim")
	t.Create(claim)
	fixture.AwaitCondition(t, claim, api.ConditionStuck, metav1.ConditionTrue, reason)
	message := fixture.Condition(claim, api.ConditionStuck).Message
	t.Expect(strings.Contains(message, detail), "the message to mention "+detail, "%s", message)
	t.Eventually("a Warning Event on the claim that mentions "+detail, func() error {
		var events corev1.EventList
		if err := t.Kube.List(t.Ctx, &events, client.InNamespace(claim.Namespace), client.MatchingFields{"involvedObject.uid": string(claim.UID)}); err != nil {
			return err
		}
		for _, event := range events.Items {
			if event.Type == corev1.EventTypeWarning && strings.Contains(event.Message, detail) {
				return nil
			}
		}
		return fmt.Errorf("%d other events", len(events.Items))
	})
	return claim
}
