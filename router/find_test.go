package router

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const (
	notFound = "502 NotFound"
	notReady = "502 NotReady"
)

func podNamed(name string) func(*agents.Sandbox) {
	return func(s *agents.Sandbox) { s.Annotations = map[string]string{api.AnnotationPodName: name} }
}

func TestEachStateHasItsAnswer(t *testing.T) {
	n := newTenant(t)
	const here = "127.0.0.1"
	n.running("real", claimedBy("claim"))
	n.pod("some-name", here, of(n.sandbox("renamed")))
	n.running("suspended", func(s *agents.Sandbox) { s.Spec.OperatingMode = agents.ModeSuspended })
	n.running("scaled-down", func(s *agents.Sandbox) { s.Spec.Replicas = new(int32(0)) })
	n.running("expired", func(s *agents.Sandbox) { s.Spec.ShutdownTime = &metav1.Time{Time: time.Now().Add(-time.Minute)} })
	check(t, cluster.Client.Delete(ctx, n.running("deleted", func(s *agents.Sandbox) { s.Finalizers = []string{"example.com/hold"} })))
	n.sandbox("podless")
	n.sandbox("borrower", podNamed("real"))
	n.sandbox("odd-hint", podNamed("../real"))
	n.pod("unready", here, of(n.sandbox("unready")), func(p *corev1.Pod) { p.Status.Conditions = nil })
	n.pod("finished", here, of(n.sandbox("finished")), failed)
	n.pod("host", here, of(n.sandbox("host")), func(p *corev1.Pod) { p.Spec.HostNetwork = true })
	check(t, cluster.Client.Delete(ctx, n.pod("leaving", here, of(n.sandbox("leaving")), func(p *corev1.Pod) { p.Spec.NodeName = "node" })))
	n.pod("second", here, of(n.running("twins")))
	n.pod("old", here, of(n.running("replaced")), failed)
	newTenant(t).pod("abroad", here, of(n.sandbox("abroad")))
	n.sandbox("alias", aliasOf("real"), claimedBy("claim"))
	n.sandbox("two-hops", aliasOf("alias"), claimedBy("claim"))
	n.sandbox("other-claims", aliasOf("real"), claimedBy("another"))
	n.sandbox("dangling", aliasOf("a/b"), claimedBy("claim"))
	n.running("lookalike", func(s *agents.Sandbox) { s.OwnerReferences = controlledBy("example.com/v1", "SandboxWarmPool", "x") })

	r, token := startReplica(t), n.account("all", proxyRule()).token
	for name, want := range map[string]string{
		"real": "hello", "renamed": "hello", "replaced": "hello", "alias": "hello", "lookalike": "hello",
		"suspended": "502 Suspended", "scaled-down": "502 Suspended", "expired": "502 Expired", "finished": "502 Finished",
		"podless": notReady, "borrower": notReady, "odd-hint": notReady, "unready": notReady, "host": notReady,
		"leaving": notReady, "twins": notReady, "abroad": notReady,
		"deleted": notFound, "two-hops": notFound, "other-claims": notFound, "dangling": notFound,
	} {
		r.expect(call{in: n, name: name, token: token}, want)
	}
}

func TestTheAddressComesFromTheSandboxsOwnPod(t *testing.T) {
	n := newTenant(t)
	r, token := startReplica(t), n.account("all", proxyRule()).token
	// These two names have the same FNV-1a hash.
	costarring, liquid := n.running("costarring"), n.sandbox("liquid")
	listen(t, "127.0.0.2:"+r.port, saying("liquid"))
	pod := n.pod("liquid", "127.0.0.2", of(liquid))
	with := func(name, header, value string) call {
		return call{in: n, name: name, token: token, headers: map[string]string{header: value}}
	}
	r.expect(with("costarring", routerwire.HeaderUID, string(costarring.UID)), "hello")
	r.expect(with("liquid", routerwire.HeaderUID, string(liquid.UID)), "liquid")
	r.expect(with("liquid", routerwire.HeaderUID, string(costarring.UID)), notFound)
	r.expect(with("liquid", routerwire.HeaderPodIP, "127.0.0.1"), "400 BadRequest")

	listen(t, "127.0.0.3:"+r.port, saying("moved"))
	check(t, cluster.Client.Delete(ctx, pod))
	n.pod("liquid", "127.0.0.3", of(liquid))
	r.await(call{in: n, name: "liquid", token: token}, "moved")
}

func TestACallerWhoHeardBeforeTheWatchGetsThrough(t *testing.T) {
	n := newTenant(t)
	token := n.account("claimer", claimRule).token
	warm := n.running("warm", spare)
	starting := n.pod("its-pod", "127.0.0.1", of(n.sandbox("starting", claimedBy("a"))), func(p *corev1.Pod) { p.Status.Conditions = nil })
	r := startReplica(t)
	r.watches.Lock()
	defer r.watches.Unlock()

	claimedBy("b")(warm)
	check(t, cluster.Client.Update(ctx, warm))
	n.sandbox("alias", aliasOf("warm"), claimedBy("b"))
	n.running("cold", claimedBy("c"))
	n.pod("adopted", "127.0.0.1", of(n.sandbox("adopter", podNamed("adopted"), claimedBy("d"))))
	starting.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	check(t, cluster.Client.Status().Update(ctx, starting))
	for _, name := range []string{"warm", "alias", "cold", "adopter", "starting"} {
		r.expect(call{in: n, name: name, token: token}, "hello")
	}
}
