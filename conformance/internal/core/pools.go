package core

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var poolCases = []suite.Case{{
	Name:      "pool-scales",
	Behaviour: "A pool grows and shrinks through its scale subresource.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		pool := fixture.Fill(t, fixture.Template(t, fixture.Idle(t)), 0)
		scale(t, pool, "2")
		fixture.AwaitSpares(t, pool, 2)
		t.Expect(pool.Status.Selector != "", "the pool to publish a selector", "status.selector is empty")
		scale(t, pool, "1")
		fixture.AwaitSpares(t, pool, 1)
	},
}, {
	Name:      "pool-replaces-spare",
	Behaviour: "A pool replaces a spare that is deleted.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		pool := fixture.Fill(t, fixture.Template(t, fixture.Idle(t)), 1)
		spare := spareOf(t, pool)
		t.Delete(spare)
		t.AwaitGone(spare)
		fixture.AwaitSpares(t, pool, 1)
	},
}, {
	Name:      "pool-update-recreate",
	Behaviour: "Under Recreate, a changed template replaces the spares and leaves claimed sandboxes alone.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		template := fixture.Template(t, fixture.Idle(t))
		pool := fixture.Fill(t, template, 1)
		t.Patch(pool, `{"spec":{"updateStrategy":{"type":"Recreate"}}}`)
		claimed := fixture.Acquire(t, fixture.Claim(pool, "claim"))
		before, stale := fixture.ReadyPod(t, claimed), spareOf(t, pool)
		revise(t, template)
		t.AwaitGone(stale)
		suite.Equal(t, "the new spare's REVISION", env(fixture.ReadyPod(t, spareOf(t, pool)), "REVISION"), "2")
		suite.Equal(t, "the claimed pod's UID", fixture.ReadyPod(t, claimed).UID, before.UID)
	},
}, {
	Name:      "pool-update-on-replenish",
	Behaviour: "By default a changed template leaves the spares, and only new ones use it.",
	Fix:       fixController,
	Run: func(t *suite.T) {
		template := fixture.Template(t, fixture.Idle(t))
		pool := fixture.Fill(t, template, 1)
		old := spareOf(t, pool)
		revise(t, template)
		scale(t, pool, "2")
		revisions := map[string]string{}
		for _, name := range fixture.AwaitSpares(t, pool, 2) {
			revisions[env(fixture.ReadyPod(t, &agents.Sandbox{ObjectMeta: fixture.Named(t, name)}), "REVISION")] = name
		}
		t.Expect(revisions[""] == old.Name && revisions["2"] != "", "the old spare and one of revision 2", "spares by revision: %v", revisions)
	},
}}

// spareOf returns the only spare of a pool of one.
func spareOf(t *suite.T, pool *extensions.SandboxWarmPool) *agents.Sandbox {
	return &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{Namespace: pool.Namespace, Name: fixture.AwaitSpares(t, pool, 1)[0]}}
}

func scale(t *suite.T, object client.Object, replicas string) {
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":`+replicas+`}}`))
	err := t.Kube.SubResource("scale").Patch(t.Ctx, object, patch, client.WithSubResourceBody(&autoscalingv1.Scale{}))
	t.Must(err, "scale "+suite.Describe(object)+" to "+replicas)
}

func revise(t *suite.T, template *extensions.SandboxTemplate) {
	patch := client.MergeFrom(template.DeepCopy())
	template.Spec.PodTemplate.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "REVISION", Value: "2"}}
	t.Must(t.Kube.Patch(t.Ctx, template, patch), "change the template")
}

// env returns the value that a pod's first container gets for a variable.
func env(pod *corev1.Pod, name string) (value string) {
	for _, variable := range pod.Spec.Containers[0].Env {
		if variable.Name == name {
			value = variable.Value
		}
	}
	return value
}
