package podspec

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

func digested() *agents.Sandbox {
	sandbox := withGuest(api.GuestInject, corev1.Container{
		Name: "main", Image: "app:1", Command: []string{"python"},
		Ports:        []corev1.ContainerPort{{ContainerPort: 8888}},
		Env:          []corev1.EnvVar{{Name: "A", Value: "1"}},
		Resources:    corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}},
		VolumeMounts: []corev1.VolumeMount{{Name: "work", MountPath: "/work"}},
	})
	sandbox.Spec.PodTemplate.Spec.Volumes = []corev1.Volume{{Name: "work", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	return sandbox
}

// An upgrade of k8s.io/api can change the digest too, through the JSON of a pod's spec.
func TestSpecDigestIsTheSameInEveryRelease(t *testing.T) {
	if got, want := SpecDigest(digested()), "1451affd6a1f5a6cad7099c0"; got != want {
		t.Errorf("got %s, want %s: no stored snapshot could be restored", got, want)
	}
}

func TestSpecDigestFollowsOnlyThePodSpecAndTheGuest(t *testing.T) {
	container := func(s *agents.Sandbox) *corev1.Container { return &s.Spec.PodTemplate.Spec.Containers[0] }
	limit := func(size string) func(*agents.Sandbox) {
		return func(s *agents.Sandbox) {
			container(s).Resources.Limits[corev1.ResourceMemory] = resource.MustParse(size)
		}
	}
	for name, c := range map[string]struct {
		edit    func(*agents.Sandbox)
		changes bool
	}{
		"image":           {func(s *agents.Sandbox) { container(s).Image = "app:2" }, true},
		"environment":     {func(s *agents.Sandbox) { container(s).Env[0].Value = "2" }, true},
		"volumes":         {func(s *agents.Sandbox) { s.Spec.PodTemplate.Spec.Volumes = nil }, true},
		"guest":           {func(s *agents.Sandbox) { delete(s.Annotations, api.AnnotationGuest) }, true},
		"limit":           {limit("2Gi"), true},
		"limit respelled": {limit("1024Mi"), false},
		"identity":        {func(s *agents.Sandbox) { s.Name, s.UID = "fork", "other" }, false},
		"activity":        {func(s *agents.Sandbox) { s.Annotations[api.AnnotationActiveUntil] = "2030-01-01T00:00:00Z" }, false},
		"suspension":      {func(s *agents.Sandbox) { s.Spec.OperatingMode = agents.ModeSuspended }, false},
		"pod labels":      {func(s *agents.Sandbox) { s.Spec.PodTemplate.Metadata.Labels = map[string]string{"a": "b"} }, false},
	} {
		sandbox := digested()
		c.edit(sandbox)
		if changed := SpecDigest(sandbox) != SpecDigest(digested()); changed != c.changes {
			t.Errorf("%s: the digest changed: %v, want %v", name, changed, c.changes)
		}
	}
}
