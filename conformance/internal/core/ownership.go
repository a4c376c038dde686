package core

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

const fixCollector = "Check that kube-controller-manager's garbage collector is running and that no finalizer holds the object."

var ownershipCases = []suite.Case{{
	Name:      "gc-sandbox",
	Behaviour: "Deleting a Sandbox removes its pod and Service.",
	Fix:       fixCollector,
	Run: func(t *suite.T) {
		sandbox := withService(t, "sandbox")
		pod, service := fixture.Start(t, sandbox), fixture.ServiceOf(sandbox)
		t.Get(service)
		t.Delete(sandbox)
		t.AwaitGone(sandbox, pod, service)
	},
}, {
	Name:      "gc-pool",
	Behaviour: "Deleting a pool removes its spares and leaves claimed sandboxes running.",
	Fix:       fixCollector,
	Run: func(t *suite.T) {
		pool := fixture.Fill(t, fixture.Template(t, fixture.Idle(t)), 1)
		claimed := fixture.Acquire(t, fixture.Claim(pool, "claim"))
		pod, spare := fixture.ReadyPod(t, claimed), spareOf(t, pool)
		t.Delete(pool)
		t.AwaitGone(spare, fixture.PodOf(t, spare))
		after := fixture.ReadyPod(t, claimed)
		t.Expect(after.UID == pod.UID && after.DeletionTimestamp == nil, "the claimed pod to stay", "it is replaced or being deleted")
	},
}, {
	Name:      "sandbox-names-collide",
	Behaviour: "Two Sandboxes whose names have the same hash each get a Service that leads only to their own pod.",
	Fix:       "Services must select a Sandbox's pod by its UID, not by the hash of its name.",
	Run: func(t *suite.T) {
		// These two names have the same 32-bit FNV-1a hash.
		first, second := withService(t, "costarring"), withService(t, "liquid")
		t.Create(first, second)
		for _, pod := range []*corev1.Pod{fixture.ReadyPod(t, first), fixture.ReadyPod(t, second)} {
			awaitEndpoint(t, pod)
		}
	},
}}

// awaitEndpoint waits until the Service of a pod's Sandbox leads to that pod and no other.
func awaitEndpoint(t *suite.T, pod *corev1.Pod) {
	service := metav1.GetControllerOf(pod).Name
	t.Eventually("the Service "+service+" to lead to its pod alone", func() error {
		var list discoveryv1.EndpointSliceList
		if err := t.Cluster.Kube.List(t.Ctx, &list, client.InNamespace(pod.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service}); err != nil {
			return err
		}
		targets := map[string]bool{}
		for _, slice := range list.Items {
			for _, endpoint := range slice.Endpoints {
				if endpoint.TargetRef != nil {
					targets[endpoint.TargetRef.Name] = true
				}
			}
		}
		if len(targets) != 1 || !targets[pod.Name] {
			return fmt.Errorf("it leads to %v", targets)
		}
		return nil
	})
}
