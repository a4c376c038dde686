package core

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var claimOptionCases = []suite.Case{{
	Name:      "claim-metadata",
	Behaviour: "A claim's labels and annotations reach a warm pod.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		pool := fixture.Fill(t, fixture.Template(t, fixture.Idle(t)), 1)
		spare, claim := spareOf(t, pool), fixture.Claim(pool, "claim")
		claim.Spec.AdditionalPodMetadata.Labels = map[string]string{"sandbox.users.io/team": "red"}
		claim.Spec.AdditionalPodMetadata.Annotations = map[string]string{"sandbox.users.io/note": "hello"}
		suite.Equal(t, "the claim's Sandbox", fixture.Acquire(t, claim).Name, spare.Name)
		pod := fixture.PodOf(t, spare)
		t.Await(pod, "get the label and the annotation", func() bool {
			return pod.Labels["sandbox.users.io/team"] == "red" && pod.Annotations["sandbox.users.io/note"] == "hello"
		})
	},
}, {
	Name:      "claim-env",
	Behaviour: "A claim with env, where the template allows it, starts cold with those variables.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		template := fixture.Template(t, fixture.Idle(t))
		template.Spec.EnvVarsInjectionPolicy = extensions.InjectionAllowed
		claim := fixture.Claim(fixture.Fill(t, template, 1), "claim")
		claim.Spec.Env = []extensions.EnvVar{{Name: "TASK", Value: "42"}}
		sandbox := fixture.Acquire(t, claim)
		suite.Equal(t, "the claim's Sandbox", sandbox.Name, claim.Name)
		suite.Equal(t, "the pod's TASK", env(fixture.ReadyPod(t, sandbox), "TASK"), "42")
	},
}, {
	Name:      "claim-additions-refused",
	Behaviour: "By default a claim can add no env, volumes or labels outside the allowed domain, and says which it tried.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		pool := fixture.Fill(t, fixture.Template(t, fixture.Idle(t)), 0)
		variables, volumes, labels := fixture.Claim(pool, "env"), fixture.Claim(pool, "volumes"), fixture.Claim(pool, "labels")
		variables.Spec.Env = []extensions.EnvVar{{Name: "TASK", Value: "42"}}
		volumes.Spec.VolumeClaimTemplates = fixture.Volume("data")
		labels.Spec.AdditionalPodMetadata.Labels = map[string]string{"example.com/role": "admin"}
		t.Create(variables, volumes, labels)
		fixture.AwaitNotReady(t, variables, api.ReasonEnvVarsInjectionRejected)
		fixture.AwaitNotReady(t, volumes, api.ReasonVolumeClaimTemplatesError)
		fixture.AwaitNotReady(t, labels, api.ReasonInvalidMetadata)
	},
}, {
	Name:      "claim-expiry-retain",
	Behaviour: "At its shutdownTime a claim loses its Sandbox, and by default stays as expired.",
	Fix:       fixExpiry,
	Run: func(t *suite.T) {
		claim := fixture.Claim(fixture.Fill(t, fixture.Template(t, fixture.Idle(t)), 0), "claim")
		sandbox := fixture.Acquire(t, claim)
		t.Patch(claim, `{"spec":{"lifecycle":{"shutdownTime":%q}}}`, soon())
		t.AwaitGone(sandbox, fixture.PodOf(t, sandbox))
		fixture.AwaitNotReady(t, claim, api.ReasonClaimExpired)
	},
}, {
	Name:      "claim-ttl-after-finished",
	Behaviour: "A claim mirrors Finished, and with ttlSecondsAfterFinished and policy Delete then goes with its Sandbox.",
	Fix:       fixExpiry,
	Run: func(t *suite.T) {
		claim := fixture.Claim(fixture.Fill(t, fixture.Template(t, oneShot(t, "exit 0")), 0), "claim")
		t.Create(claim)
		fixture.AwaitCondition(t, claim, api.ConditionFinished, metav1.ConditionTrue, api.ReasonPodSucceeded)
		sandbox := &agents.Sandbox{ObjectMeta: fixture.Like(claim)}
		t.Get(sandbox)
		t.Patch(claim, `{"spec":{"lifecycle":{"ttlSecondsAfterFinished":3,"shutdownPolicy":"Delete"}}}`)
		t.AwaitGone(claim, sandbox)
	},
}}
