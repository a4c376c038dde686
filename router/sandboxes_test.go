package router

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

// No controller or kubelet runs here: the tests write what those would.

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "image"}}}
}

func controlledBy(apiVersion, kind string, uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "owner", UID: uid, Controller: new(true)}}
}

func claimedBy(claim types.UID) func(*agents.Sandbox) {
	return func(s *agents.Sandbox) {
		s.OwnerReferences = controlledBy("extensions.agents.x-k8s.io/v1alpha1", "SandboxClaim", claim)
	}
}

func spare(s *agents.Sandbox) {
	s.OwnerReferences = controlledBy("extensions.agents.x-k8s.io/v1beta1", "SandboxWarmPool", "pool")
}

func aliasOf(name string) func(*agents.Sandbox) {
	return func(s *agents.Sandbox) {
		s.Annotations = map[string]string{api.AnnotationAliasOf: name}
		s.Spec.PodTemplate.Spec.Containers = []corev1.Container{}
	}
}

func (n tenant) sandbox(name string, edits ...func(*agents.Sandbox)) *agents.Sandbox {
	s := &agents.Sandbox{ObjectMeta: n.meta(name)}
	s.Spec.PodTemplate.Spec = podSpec()
	for _, edit := range edits {
		edit(s)
	}
	check(n.t, cluster.Client.Create(ctx, s))
	return s
}

func of(s *agents.Sandbox) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Labels = map[string]string{api.LabelSandbox: "true"}
		p.OwnerReferences = controlledBy("agents.x-k8s.io/v1alpha1", "Sandbox", s.UID)
	}
}

func failed(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }

// pod makes a Ready pod at ip, changed by edits.
func (n tenant) pod(name, ip string, edits ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: n.meta(name), Spec: podSpec(), Status: corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: ip,
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}}
	for _, edit := range edits {
		edit(p)
	}
	status := *p.Status.DeepCopy()
	check(n.t, cluster.Client.Create(ctx, p))
	p.Status.Phase, p.Status.PodIP, p.Status.Conditions = status.Phase, status.PodIP, status.Conditions
	check(n.t, cluster.Client.Status().Update(ctx, p))
	return p
}

// running makes a Sandbox whose pod is at 127.0.0.1.
func (n tenant) running(name string, edits ...func(*agents.Sandbox)) *agents.Sandbox {
	s := n.sandbox(name, edits...)
	n.pod(name, "127.0.0.1", of(s))
	return s
}

// listen serves handler at address and returns the port.
func listen(t testing.TB, address string, handler http.HandlerFunc) string {
	listener, err := net.Listen("tcp", address)
	check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

func saying(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}
