package templatespec_test

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/kube/templatespec"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

func TestARebuildByAKeyKeepsThePoolsSize(t *testing.T) {
	kube := testenv.Start(t).Client
	for _, size := range []int32{20, 1} {
		environment := templatespec.Environment{Namespace: "default", Name: "app", Image: "app"}
		environment.Pool = size
		template, pool := environment.Template(), environment.WarmPool()
		template.Labels[api.LabelKey], pool.Labels[api.LabelKey] = "backend", "backend"
		if err := templatespec.Apply(t.Context(), kube, template, pool); err != nil {
			t.Fatal(err)
		}
		if err := kube.Get(t.Context(), client.ObjectKeyFromObject(pool), pool); err != nil {
			t.Fatal(err)
		}
		if most := pool.Annotations[api.AnnotationMaxReplicas]; *pool.Spec.Replicas != 20 || most != "40" {
			t.Errorf("after a build for %d spares, the pool has %d to %s", size, *pool.Spec.Replicas, most)
		}
	}
}
