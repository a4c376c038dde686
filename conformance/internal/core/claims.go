package core

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var claimCases = []suite.Case{{
	Name:      "claim-warm",
	Behaviour: "A claim takes over a running spare, and the pool replaces it.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		pool := fixture.Fill(t, fixture.Template(t, fixture.Idle(t)), 1)
		spare := spareOf(t, pool)
		pod := fixture.ReadyPod(t, spare)
		claim := fixture.Claim(pool, "claim")
		sandbox := fixture.Acquire(t, claim)
		suite.Equal(t, "the claim's Sandbox", sandbox.Name, spare.Name)
		suite.Equal(t, "the pod's UID", fixture.ReadyPod(t, sandbox).UID, pod.UID)
		t.Expect(metav1.IsControlledBy(sandbox, claim), "the claim to own its Sandbox", "owners %v", sandbox.OwnerReferences)
		t.Await(claim, "list the pod's address", func() bool { return slices.Contains(claim.Status.Sandbox.PodIPs, pod.Status.PodIP) })
		t.Await(sandbox, "be labelled warm and no longer a spare", func() bool {
			return sandbox.Labels[api.LabelLaunchType] == api.LaunchWarm && sandbox.Labels[api.LabelPoolHash] == ""
		})
		fixture.AwaitSpares(t, pool, 1)
	},
}, {
	Name:      "claim-cold",
	Behaviour: "A claim on an empty pool gets a new Sandbox with the claim's name.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		claim := fixture.Claim(fixture.Fill(t, fixture.Template(t, fixture.Idle(t)), 0), "claim")
		sandbox := fixture.Acquire(t, claim)
		suite.Equal(t, "the claim's Sandbox", sandbox.Name, claim.Name)
		suite.Equal(t, "the launch-type label", sandbox.Labels[api.LabelLaunchType], api.LaunchCold)
	},
}, {
	Name:      "claim-waits-for-pool",
	Behaviour: "A claim reports a missing pool, then a missing template, and proceeds once both exist.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		template := fixture.Template(t, fixture.Idle(t))
		pool := fixture.Pool(template, 0)
		claim := fixture.Claim(pool, "claim")
		t.Create(claim)
		fixture.AwaitNotReady(t, claim, api.ReasonWarmPoolNotFound)
		t.Create(pool)
		fixture.AwaitNotReady(t, claim, api.ReasonTemplateNotFound)
		t.Create(template)
		fixture.Claimed(t, claim)
	},
}, {
	Name:      "claim-burst",
	Behaviour: "50 claims at once on a pool of 10 get 50 different sandboxes, and none is left after release.",
	Alone:     true,
	Fix:       "The nodes need room for 60 small pods, and slow ones a longer --wait. A shared or leftover sandbox is a fault in the controller.",
	Run: func(t *suite.T) {
		pool := fixture.Fill(t, fixture.Template(t, fixture.Idle(t)), 10)
		fixture.Burst(t, pool, 50)
		fixture.ReleaseAll(t, pool)
		fixture.AwaitSpares(t, pool, 10)
	},
}}
