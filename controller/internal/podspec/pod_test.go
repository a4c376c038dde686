package podspec

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func withGuest(mode string, container corev1.Container) *agents.Sandbox {
	sandbox := &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{api.AnnotationGuest: mode}}}
	sandbox.Spec.PodTemplate.Spec.Containers = []corev1.Container{container}
	return sandbox
}

func TestGuestRunsTheCommandAsItsChild(t *testing.T) {
	sandbox := withGuest(api.GuestInject, corev1.Container{Command: []string{"python"}, Args: []string{"a.py"}, WorkingDir: "/app"})
	before := sandbox.DeepCopy()
	pod, err := Settings{}.Build(sandbox, &corev1.Namespace{}, Network{})
	if err != nil {
		t.Fatal(err)
	}
	main := pod.Spec.Containers[0]
	got := strings.Join(slices.Concat(main.Command, main.Args), " ")
	if !strings.HasPrefix(got, fmt.Sprint(guestPath, " serve --root /app --port ", guestwire.Port, " ")) || !strings.HasSuffix(got, " -- python a.py") {
		t.Errorf("the command is %q", got)
	}
	if !equality.Semantic.DeepEqual(sandbox, before) {
		t.Error("Build changed the Sandbox")
	}
}

func TestGuestRefusesWhatItWouldMisread(t *testing.T) {
	for cause, sandbox := range map[string]*agents.Sandbox{
		`is "yes"`:            withGuest("yes", corev1.Container{}),
		"args but no command": withGuest(api.GuestInject, corev1.Container{Args: []string{"a.py"}}),
	} {
		if _, err := (Settings{}).Build(sandbox, &corev1.Namespace{}, Network{}); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestPodLabelsFollowAnyEditsAndKeepThoseOfOthers(t *testing.T) {
	keys := []string{"a", "b", "example.com/c", api.LabelFence, api.LabelSandboxUID, api.LabelClaimUID, "io.katacontainers.x"}
	random, pod := rand.New(rand.NewPCG(1, 0)), &metav1.ObjectMeta{Labels: map[string]string{"foreign": "kept"}}
	for range 500 {
		sandbox, asked := &agents.Sandbox{}, map[string]string{}
		want := Selector(sandbox)
		want["foreign"], want[api.LabelSandbox], want[api.LabelFence] = "kept", "true", "default"
		for i, key := range keys {
			if random.IntN(2) == 0 {
				if asked[key] = fmt.Sprint(random.IntN(2)); i < 3 {
					want[key] = asked[key]
				}
			}
		}
		sandbox.Spec.PodTemplate.Metadata.Labels = asked
		if (Settings{}).SyncMetadata(pod, sandbox, "default"); !maps.Equal(pod.Labels, want) {
			t.Fatalf("asked for %v: got %v, want %v", asked, pod.Labels, want)
		}
	}
}

func TestOnlyAPodThatRunsNothingButTheGuestIsRestartedDespiteNever(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*agents.Sandbox, *corev1.PodSpec)
		want corev1.RestartPolicy
	}{
		"the guest alone":   {func(*agents.Sandbox, *corev1.PodSpec) {}, corev1.RestartPolicyOnFailure},
		"no guest":          {func(s *agents.Sandbox, _ *corev1.PodSpec) { s.Annotations = nil }, corev1.RestartPolicyNever},
		"a command":         {func(_ *agents.Sandbox, p *corev1.PodSpec) { p.Containers[0].Command = []string{"job"} }, corev1.RestartPolicyNever},
		"a sidecar":         {func(_ *agents.Sandbox, p *corev1.PodSpec) { p.Containers = make([]corev1.Container, 2) }, corev1.RestartPolicyNever},
		"an init container": {func(_ *agents.Sandbox, p *corev1.PodSpec) { p.InitContainers = make([]corev1.Container, 1) }, corev1.RestartPolicyNever},
	} {
		sandbox := withGuest(api.GuestInject, corev1.Container{})
		sandbox.Spec.PodTemplate.Spec.RestartPolicy = corev1.RestartPolicyNever
		c.edit(sandbox, &sandbox.Spec.PodTemplate.Spec)
		pod, err := Settings{}.Build(sandbox, &corev1.Namespace{}, Network{})
		if err != nil {
			t.Fatal(err)
		}
		if pod.Spec.RestartPolicy != c.want {
			t.Errorf("%s: got %s, want %s", name, pod.Spec.RestartPolicy, c.want)
		}
	}
}

func TestSharedLabelsLeaveOnlyWhatAServiceNeeds(t *testing.T) {
	labelsOf := func(name string, service *bool) map[string]string {
		sandbox := &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), Labels: map[string]string{api.LabelClaimUID: name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: extensions.GroupVersion.String(), Kind: "SandboxClaim", Name: name, Controller: new(true)}},
		}}
		sandbox.Spec.Service = service
		var pod metav1.ObjectMeta
		Settings{SharedLabels: true}.SyncMetadata(&pod, sandbox, "default")
		return pod.Labels
	}
	if a, b := labelsOf("a", nil), labelsOf("b", nil); !maps.Equal(a, b) || a[api.LabelFence] != "default" {
		t.Errorf("two claimed pods have the labels %v and %v", a, b)
	}
	if got := labelsOf("a", new(true)); got[api.LabelSandboxUID] != "a" {
		t.Errorf("a Service cannot find the pod by %v", got)
	}
}
