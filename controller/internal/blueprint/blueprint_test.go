package blueprint

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

func template() *extensions.SandboxTemplate {
	template := &extensions.SandboxTemplate{}
	template.Spec.PodTemplate.Spec.Containers = []corev1.Container{
		{Name: "main", Env: []corev1.EnvVar{{Name: "SET", Value: "old"}}},
		{Name: "side", EnvFrom: []corev1.EnvFromSource{{}}},
	}
	template.Spec.VolumeClaimTemplates = agents.VolumeClaimTemplates{{Metadata: agents.VolumeMetadata{Name: "SET"}}}
	return template
}

func TestInjectionPolicies(t *testing.T) {
	for _, c := range []struct {
		policy          extensions.InjectionPolicy
		name, container string
		// env and volumes are how many result, or 0 for a refusal.
		env, volumes int
	}{
		{"Disallowed", "NEW", "", 0, 0},
		{"Allowed", "NEW", "", 2, 2},
		{"Allowed", "SET", "", 0, 0},
		{"Allowed", "NEW", "side", 0, 2},
		{"Overrides", "SET", "", 1, 1},
		{"Overrides", "NEW", "absent", 0, 2},
	} {
		from := template()
		from.Spec.EnvVarsInjectionPolicy, from.Spec.VolumeClaimTemplatesPolicy = c.policy, c.policy
		before := from.DeepCopy()
		var withEnv, withVolume extensions.SandboxClaim
		withEnv.Spec.Env = []extensions.EnvVar{{Name: c.name, Value: "new", ContainerName: c.container}}
		withVolume.Spec.VolumeClaimTemplates = agents.VolumeClaimTemplates{{Metadata: agents.VolumeMetadata{Name: c.name}}}
		env, volumes := 0, 0
		if sandbox, err := Cold(from, &withEnv); err == nil {
			env = 1 + slices.IndexFunc(sandbox.Spec.PodTemplate.Spec.Containers[0].Env, func(e corev1.EnvVar) bool { return e.Value == "new" })
		}
		if sandbox, err := Cold(from, &withVolume); err == nil {
			volumes = len(sandbox.Spec.VolumeClaimTemplates)
		}
		if env != c.env || volumes != c.volumes || !equality.Semantic.DeepEqual(from, before) {
			t.Errorf("%+v: got %d variables and %d volumes, or the template changed", c, env, volumes)
		}
	}
}

func TestAnnotationsCanBeHeldToAList(t *testing.T) {
	rules := MetadataRules{AnnotationDomains: []string{"users.io"}}
	for key, want := range map[string]bool{"team.users.io/a": true, api.AnnotationSafeToEvict: true, "plain": false, "injector.example.com/image": false} {
		if err := rules.Check(agents.PodMetadata{}, agents.PodMetadata{Annotations: map[string]string{key: "v"}}); (err == nil) != want {
			t.Errorf("%s: got %v, want it allowed: %v", key, err, want)
		}
	}
}

func TestMetadataRules(t *testing.T) {
	rules := MetadataRules{LabelDomains: []string{"users.io"}}
	base := map[string]string{"users.io/fixed": "other"}
	for key, want := range map[string][2]bool{ // as a label, as an annotation
		"users.io/a": {true, true}, "team.users.io/a": {true, true}, "notusers.io/a": {false, true}, "plain": {false, true},
		"users.io/fixed": {false, false}, "users.io/a b": {false, false}, "paddock.dev/fence": {false, false}, "dev.gvisor.flag": {false, false},
		"node.k8s.io/a": {false, false}, "agents.x-k8s.io/a": {false, false}, api.AnnotationSafeToEvict: {false, true},
		"sidecar.istio.io/userVolume": {false, false},
	} {
		from, extra := agents.PodMetadata{Labels: base, Annotations: base}, map[string]string{key: "v"}
		got := [2]bool{rules.Check(from, agents.PodMetadata{Labels: extra}) == nil, rules.Check(from, agents.PodMetadata{Annotations: extra}) == nil}
		if got != want {
			t.Errorf("%s: allowed is %v, want %v", key, got, want)
		}
	}
}

func TestTheTemplatesMetadataSurvivesAnyEditsOfTheClaims(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	some := func() map[string]string {
		return map[string]string{fmt.Sprint(random.IntN(4)): "v", fmt.Sprint(random.IntN(4)): "v"}
	}
	for range 200 {
		base, sandbox := agents.PodMetadata{Labels: some(), Annotations: some()}, &agents.Sandbox{}
		SetMetadata(sandbox, base, agents.PodMetadata{})
		for range 4 {
			SetMetadata(sandbox, BaseMetadata(sandbox), agents.PodMetadata{Labels: some(), Annotations: some()})
		}
		if got := BaseMetadata(sandbox); !equality.Semantic.DeepEqual(got, base) {
			t.Fatalf("got %v, want %v", got, base)
		}
	}
}

func TestRevisionFollowsWhatALivePodCannot(t *testing.T) {
	for name, edit := range map[string]func(*extensions.SandboxTemplate){
		"image":   func(e *extensions.SandboxTemplate) { e.Spec.PodTemplate.Spec.Containers[0].Image = "new" },
		"volumes": func(e *extensions.SandboxTemplate) { e.Spec.VolumeClaimTemplates = nil },
		"service": func(e *extensions.SandboxTemplate) { e.Spec.Service = new(true) },
		"guest": func(e *extensions.SandboxTemplate) {
			e.Annotations = map[string]string{api.AnnotationGuest: api.GuestInject}
		},
		"metadata": func(e *extensions.SandboxTemplate) { e.Spec.PodTemplate.Metadata.Labels = map[string]string{"a": "b"} },
	} {
		edited := template()
		edit(edited)
		if same := Revision(edited) == Revision(template()); same != (name == "metadata") {
			t.Errorf("%s: same revision is %v", name, same)
		}
	}
}
