package core

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var lifecycleCases = []suite.Case{{
	Name:      "sandbox-runs",
	Behaviour: "A Sandbox runs one pod of its own name, and reports that pod's address and node.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		sandbox := fixture.Sandbox(t, "sandbox", fixture.Idle(t))
		pod := fixture.Start(t, sandbox)
		t.Expect(metav1.IsControlledBy(pod, sandbox), "the Sandbox to own its pod", "owners %v", pod.OwnerReferences)
		t.Expect(slices.Contains(sandbox.Status.PodIPs, pod.Status.PodIP), "status.podIPs to hold "+pod.Status.PodIP, "%v", sandbox.Status.PodIPs)
		suite.Equal(t, "status.nodeName", sandbox.Status.NodeName, pod.Spec.NodeName)
		ready := fixture.Condition(sandbox, api.ConditionReady)
		suite.Equal(t, "Ready's reason", ready.Reason, api.ReasonDependenciesReady)
		suite.Equal(t, "Ready's observedGeneration", ready.ObservedGeneration, sandbox.Generation)
	},
}, {
	Name:      "sandbox-service",
	Behaviour: "service: true gives a headless Service that leads to the pod, and false removes it.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		sandbox := withService(t, "sandbox")
		pod, service := fixture.Start(t, sandbox), fixture.ServiceOf(sandbox)
		t.Get(service)
		suite.Equal(t, "the Service's clusterIP", service.Spec.ClusterIP, corev1.ClusterIPNone)
		suite.Equal(t, "status.service", sandbox.Status.Service, service.Name)
		awaitEndpoint(t, pod)
		t.Patch(sandbox, `{"spec":{"service":false}}`)
		t.AwaitGone(service)
	},
}, {
	Name:      "sandbox-metadata",
	Behaviour: "An edit to the pod template's metadata reaches the running pod.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		sandbox := fixture.Sandbox(t, "sandbox", fixture.Idle(t))
		pod := fixture.Start(t, sandbox)
		uid := pod.UID
		t.Patch(sandbox, `{"spec":{"podTemplate":{"metadata":{"labels":{"team":"red"},"annotations":{"note":"hello"}}}}}`)
		t.Await(pod, "get the label and the annotation", func() bool { return pod.Labels["team"] == "red" && pod.Annotations["note"] == "hello" })
		suite.Equal(t, "the pod's UID", pod.UID, uid)
	},
}, {
	Name:      "sandbox-replaces-pod",
	Behaviour: "A Sandbox whose pod is deleted gets a new one.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		sandbox := fixture.Sandbox(t, "sandbox", fixture.Idle(t))
		pod := fixture.Start(t, sandbox)
		uid := pod.UID
		t.Delete(pod)
		t.Await(pod, "be replaced", func() bool { return pod.UID != uid && pod.Status.PodIP != "" })
		t.Await(sandbox, "report the new address", func() bool { return slices.Contains(sandbox.Status.PodIPs, pod.Status.PodIP) })
		fixture.AwaitReady(t, sandbox)
	},
}, {
	Name:      "sandbox-suspends",
	Behaviour: "Suspending removes the pod and its address and keeps the Service; resuming brings a pod back.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		sandbox := withService(t, "sandbox")
		pod := fixture.Start(t, sandbox)
		setMode(t, sandbox, agents.ModeSuspended)
		fixture.AwaitCondition(t, sandbox, api.ConditionSuspended, metav1.ConditionTrue, api.ReasonPodTerminated)
		fixture.AwaitNotReady(t, sandbox, api.ReasonSandboxSuspended)
		suite.Equal(t, "the number of podIPs", len(sandbox.Status.PodIPs), 0)
		t.AwaitGone(pod)
		t.Get(fixture.ServiceOf(sandbox))
		setMode(t, sandbox, agents.ModeRunning)
		fixture.ReadyPod(t, sandbox)
		fixture.AwaitCondition(t, sandbox, api.ConditionSuspended, metav1.ConditionFalse, api.ReasonNotSuspended)
	},
}, {
	Name:      "sandbox-finishes",
	Behaviour: "A pod that exits leaves its Sandbox Finished, as succeeded or failed.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		succeeds, fails := fixture.Sandbox(t, "succeeds", oneShot(t, "exit 0")), fixture.Sandbox(t, "fails", oneShot(t, "exit 7"))
		t.Create(succeeds, fails)
		fixture.AwaitCondition(t, succeeds, api.ConditionFinished, metav1.ConditionTrue, api.ReasonPodSucceeded)
		fixture.AwaitCondition(t, fails, api.ConditionFinished, metav1.ConditionTrue, api.ReasonPodFailed)
		fixture.AwaitNotReady(t, fails, api.ReasonPodFailed)
	},
}, {
	Name:      "sandbox-expiry-retain",
	Behaviour: "At its shutdownTime a Sandbox loses its pod and Service, and by default stays as expired.",
	Fix:       fixExpiry,
	Run: func(t *suite.T) {
		sandbox := withService(t, "sandbox")
		pod := fixture.Start(t, sandbox)
		t.Patch(sandbox, `{"spec":{"shutdownTime":%q}}`, soon())
		t.AwaitGone(pod, fixture.ServiceOf(sandbox))
		fixture.AwaitNotReady(t, sandbox, api.ReasonSandboxExpired)
	},
}, {
	Name:      "sandbox-expiry-delete",
	Behaviour: "With shutdownPolicy Delete, an expired Sandbox is removed.",
	Fix:       fixExpiry,
	Run: func(t *suite.T) {
		sandbox := fixture.Sandbox(t, "sandbox", fixture.Idle(t))
		pod := fixture.Start(t, sandbox)
		t.Patch(sandbox, `{"spec":{"shutdownTime":%q,"shutdownPolicy":"Delete"}}`, soon())
		t.AwaitGone(sandbox, pod)
	},
}}

// soon returns a time a few seconds ahead. Nothing else changes at that time, so it tests the controller's own timer.
func soon() string { return time.Now().Add(3 * time.Second).UTC().Format(time.RFC3339) }

func withService(t *suite.T, name string) *agents.Sandbox {
	sandbox := fixture.Sandbox(t, name, fixture.Idle(t))
	sandbox.Spec.Service = new(true)
	return sandbox
}

func oneShot(t *suite.T, script string) agents.Blueprint {
	blueprint := fixture.Shell(t, script)
	blueprint.PodTemplate.Spec.RestartPolicy = corev1.RestartPolicyNever
	return blueprint
}

func setMode(t *suite.T, sandbox *agents.Sandbox, mode agents.OperatingMode) {
	t.Patch(sandbox, `{"spec":{"operatingMode":%q}}`, mode)
}
