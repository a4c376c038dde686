package upstream_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	agents "sigs.k8s.io/agent-sandbox/api/v1beta1"
	extensions "sigs.k8s.io/agent-sandbox/extensions/api/v1beta1"
)

// samples stand for the types that not just any value fits. No enum has its default, which would hide a dropped field.
var samples = []any{
	resource.MustParse("3Gi"),
	intstr.FromString("http"),
	metav1.NewTime(time.Date(2099, 1, 2, 3, 4, 5, 0, time.UTC)),
	// The metadata of an ephemeral volume may hold nothing else.
	metav1.ObjectMeta{Labels: map[string]string{"a": "b"}, Annotations: map[string]string{"c": "d"}},
	metav1.ConditionTrue,
	agents.SandboxOperatingMode("Suspended"),
	agents.FailedPodPolicy("Recreate"),
	agents.ShutdownPolicy("Delete"),
	extensions.ShutdownPolicy("DeleteForeground"),
	extensions.NetworkPolicyManagement("Unmanaged"),
	extensions.EnvVarsInjectionPolicy("Overrides"),
	extensions.VolumeClaimTemplatesPolicy("Allowed"),
	extensions.SandboxWarmPoolUpdateStrategyType("Recreate"),
}

// filler sets every field under a value. It ends the test at one that it can't set.
type filler struct {
	t      *testing.T
	leaves int
}

func (f *filler) fill(v reflect.Value) {
	for _, sample := range samples {
		if reflect.TypeOf(sample) == v.Type() {
			v.Set(reflect.ValueOf(sample))
			f.leaves++
			return
		}
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			f.fill(v.Field(i))
		}
	case reflect.Pointer:
		v.Set(f.make(v.Type().Elem()).Addr())
	case reflect.Slice:
		v.Set(reflect.Append(v, f.make(v.Type().Elem())))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(f.make(v.Type().Key()), f.make(v.Type().Elem()))
	default:
		f.fillLeaf(v)
	}
}

func (f *filler) fillLeaf(v reflect.Value) {
	f.leaves++
	switch {
	case !v.CanSet():
		f.t.Fatalf("can't set an unexported %s; add a sample of the type that holds it", v.Type())
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint("text", f.leaves))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(100 + f.leaves))
	default:
		f.t.Fatalf("can't fill a %s; add a sample", v.Type())
	}
}

func (f *filler) make(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	f.fill(v)
	return v
}
