package upstream_test

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	agents "sigs.k8s.io/agent-sandbox/api/v1beta1"
	extensions "sigs.k8s.io/agent-sandbox/extensions/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

func TestTypedObjectsWithEveryFieldSetRoundTrip(t *testing.T) {
	cluster, scheme := testenv.Start(t), runtime.NewScheme()
	check(t, agents.AddToScheme(scheme))
	check(t, extensions.AddToScheme(scheme))
	typed, err := client.New(cluster.Config, client.Options{Scheme: scheme, FieldValidation: "Strict"})
	check(t, err)
	namespace := cluster.Namespace(t)

	for _, want := range []client.Object{&agents.Sandbox{}, &extensions.SandboxTemplate{}, &extensions.SandboxClaim{}, &extensions.SandboxWarmPool{}} {
		kind := reflect.TypeOf(want).Elem()
		t.Run(kind.Name(), func(t *testing.T) {
			f := filler{t: t}
			for _, part := range content(want) {
				f.fill(part)
			}
			t.Logf("%d values set", f.leaves)
			want.SetNamespace(namespace)
			want.SetName("full")

			// Each write gets a copy, because the client overwrites it with the reply.
			created := want.DeepCopyObject().(client.Object)
			check(t, typed.Create(t.Context(), created))
			if _, has := content(want)["Status"]; has {
				want.SetResourceVersion(created.GetResourceVersion())
				check(t, typed.Status().Update(t.Context(), want.DeepCopyObject().(client.Object)))
			}

			got := reflect.New(kind).Interface().(client.Object)
			check(t, typed.Get(t.Context(), client.ObjectKeyFromObject(want), got))
			for name, part := range content(want) {
				if diff := cmp.Diff(part.Interface(), content(got)[name].Interface()); diff != "" {
					t.Errorf("%s changed (-sent +read):\n%s", name, diff)
				}
			}
		})
	}
}

// content returns an object's fields by name, less the type and object metadata that the API server keeps.
func content(object client.Object) map[string]reflect.Value {
	parts := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(object).Elem().Fields() {
		if field.Name != "TypeMeta" && field.Name != "ObjectMeta" {
			parts[field.Name] = value
		}
	}
	return parts
}
