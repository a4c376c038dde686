package core

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var alphaCases = []suite.Case{{
	Name:      "v1alpha1-sandbox-scales",
	Behaviour: "A v1alpha1 Sandbox is the same object in v1beta1, and scaling it to 0 and 1 suspends and resumes it.",
	Needs:     needs(cluster.V1Alpha1),
	Fix:       fixCRDs,
	Run: func(t *suite.T) {
		alpha, sandbox := t.Alpha(), fixture.Sandbox(t, "sandbox", fixture.Idle(t))
		alpha.Create(sandbox)
		beta := &agents.Sandbox{ObjectMeta: fixture.Like(sandbox)}
		pod := fixture.ReadyPod(t, beta)
		suite.Equal(t, "the UID in v1beta1", beta.UID, sandbox.UID)
		scale(alpha, sandbox, "0")
		t.AwaitGone(pod)
		alpha.Await(sandbox, "count 0 replicas", func() bool { return sandbox.Status.Replicas == 0 })
		scale(alpha, sandbox, "1")
		alpha.Await(sandbox, "count 1 replica", func() bool { return sandbox.Status.Replicas == 1 })
		fixture.AwaitReady(alpha, sandbox)
	},
}, {
	Name:      "v1alpha1-claim-names-pool",
	Behaviour: "A v1alpha1 claim that names a template and a v1alpha1 pool gets that pool's spare.",
	Needs:     needs(cluster.V1Alpha1),
	Fix:       fixCRDs,
	Run: func(t *suite.T) {
		alpha, template := t.Alpha(), fixture.Template(t, fixture.Idle(t))
		pool := fixture.Fill(alpha, template, 1)
		spare, claim := spareOf(alpha, pool), templateClaim(template, "claim")
		claim.Spec.WarmPool = pool.Name
		suite.Equal(t, "the claim's Sandbox", fixture.Acquire(alpha, claim).Name, spare.Name)
	},
}, {
	Name:      "v1alpha1-claim-declines-pools",
	Behaviour: "A v1alpha1 claim with warmpool: none starts cold beside a full pool.",
	Needs:     needs(cluster.V1Alpha1, cluster.Paddock),
	Fix:       fixController,
	Run: func(t *suite.T) {
		template := fixture.Template(t, fixture.Idle(t))
		fixture.Fill(t, template, 1)
		claim := templateClaim(template, "claim")
		claim.Spec.WarmPool = "none"
		sandbox := fixture.Acquire(t.Alpha(), claim)
		suite.Equal(t, "the claim's Sandbox", sandbox.Name, claim.Name)
		t.Get(fixture.PodOf(t, sandbox))
	},
}, {
	Name:      "v1alpha1-other-operator",
	Behaviour: "Another operator's v1alpha1 Sandbox, with only a container, runs, is reachable by name and goes with its owner.",
	Needs:     needs(cluster.V1Alpha1, cluster.Router, cluster.Paddock),
	Fix:       fixController,
	Run: func(t *suite.T) {
		owner := &corev1.ConfigMap{ObjectMeta: fixture.Named(t, "owner")}
		t.Create(owner)
		sandbox := &agents.Sandbox{ObjectMeta: fixture.Named(t, "agent")}
		sandbox.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
		sandbox.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: fixture.Container, Image: t.Options.Images.Python, Command: echoCommand}}
		t.Alpha().Create(sandbox)
		pod := fixture.ReadyPod(t, sandbox)
		awaitEndpoint(t, pod)
		fixture.AwaitRoute(t, fixture.Route{Namespace: sandbox.Namespace, Name: sandbox.Name})
		t.Delete(owner)
		t.AwaitGone(sandbox, pod, fixture.ServiceOf(sandbox))
	},
}}

func templateClaim(template *extensions.SandboxTemplate, name string) *extensions.SandboxClaim {
	return &extensions.SandboxClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: template.Namespace, Name: name},
		Spec:       extensions.SandboxClaimSpec{SandboxTemplateRef: extensions.Reference{Name: template.Name}},
	}
}
