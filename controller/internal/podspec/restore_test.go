package podspec

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

func TestARestoredGuestIsToldWhereToCheckItsFence(t *testing.T) {
	from := Restore{Snapshot: &v1alpha1.SandboxSnapshot{}, Memory: true}
	for _, checked := range []bool{true, false} {
		network := Network{Proxied: true, Checked: checked, Egress: "10.96.0.9"}
		pod, err := Settings{}.BuildFrom(from, withGuest(api.GuestInject, corev1.Container{}), &corev1.Namespace{}, network)
		if err != nil {
			t.Fatal(err)
		}
		env := pod.Spec.Containers[0].Env
		if slices.Contains(env, corev1.EnvVar{Name: egresswire.EnvFenceCheck, Value: network.Egress}) != checked {
			t.Errorf("with Checked %v, the environment is %v", checked, env)
		}
	}
}
