package sleep

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// cluster answers reads from a few objects, or fails them all with err.
type cluster struct {
	client.Client
	objects []client.Object
	err     error
}

func (c cluster) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if c.err != nil {
		return c.err
	}
	for _, object := range c.objects {
		if client.ObjectKeyFromObject(object) == key && reflect.TypeOf(object) == reflect.TypeOf(into) {
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(object).Elem())
			return nil
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

// wake is a pod that asks for its own Sandbox's sleep snapshot.
type wake struct {
	pod      corev1.Pod
	sandbox  agents.Sandbox
	snapshot v1alpha1.SandboxSnapshot
}

func newWake() *wake {
	var w wake
	w.sandbox.ObjectMeta = metav1.ObjectMeta{Namespace: "team", Name: "box", UID: "sandbox"}
	w.pod.ObjectMeta = metav1.ObjectMeta{
		Namespace: "team", Name: "box", UID: "pod", Annotations: map[string]string{sleepwire.AnnotationRestore: "saved"},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(&w.sandbox, agents.GroupVersion.WithKind("Sandbox"))},
	}
	w.snapshot.ObjectMeta = metav1.ObjectMeta{Namespace: "team", Name: "saved", UID: "snapshot"}
	w.snapshot.Status.Origin = v1alpha1.SnapshotOrigin{Sleep: true, SandboxUID: "sandbox"}
	setCondition(&w.snapshot, api.ConditionReady, metav1.ConditionTrue, api.ReasonSaved, "")
	return &w
}

func TestWhichPodMayStartFromASnapshot(t *testing.T) {
	fork := func(of string, sleep bool) func(*wake) {
		return func(w *wake) {
			w.snapshot.Status.Origin = v1alpha1.SnapshotOrigin{Sleep: sleep, SandboxUID: "original"}
			w.sandbox.Annotations = map[string]string{api.AnnotationSnapshot: of}
		}
	}
	waited := func(chosen string) func(*wake) {
		return func(w *wake) {
			w.pod.Name, w.pod.Annotations[podstate.AnnotationTakenAt] = "other", "2026-01-01T00:00:00Z"
			w.sandbox.Annotations = map[string]string{api.AnnotationPodName: chosen}
		}
	}
	for name, c := range map[string]struct {
		edit    func(*wake)
		refusal string
	}{
		"its own":                     {func(*wake) {}, ""},
		"a second try":                {func(w *wake) { w.snapshot.Status.UsedBy = "pod" }, ""},
		"a fork":                      {fork("saved", false), ""},
		"a fork of another":           {fork("other", false), "no fork"},
		"a fork of a sleeper":         {fork("saved", true), "another sleeping sandbox's"},
		"a second pod, for the files": {func(w *wake) { w.snapshot.Status.UsedBy = "earlier" }, ""},
		"another namespace":           {func(w *wake) { w.pod.Namespace, w.sandbox.Namespace = "other", "other" }, "no SandboxSnapshot"},
		"a path for a name":           {func(w *wake) { w.pod.Annotations[sleepwire.AnnotationRestore] = "../saved" }, "own pod"},
		"no owner":                    {func(w *wake) { w.pod.OwnerReferences = nil }, "own pod"},
		"a borrowed owner":            {func(w *wake) { w.pod.Name = "other" }, "own pod"},
		"its waiting pod":             {waited("other"), ""},
		"another's waiting pod":       {waited("box"), "own pod"},
		"a deleted owner":             {func(w *wake) { w.sandbox = agents.Sandbox{} }, "does not exist"},
		"a replaced owner":            {func(w *wake) { w.pod.OwnerReferences[0].UID = "earlier" }, "does not exist"},
		"still saving":                {func(w *wake) { w.snapshot.Status.Conditions[0].Status = metav1.ConditionUnknown }, "not Ready"},
		"being deleted":               {func(w *wake) { w.snapshot.DeletionTimestamp = new(metav1.Now()) }, "not Ready"},
	} {
		w := newWake()
		c.edit(w)
		agent := Agent{live: cluster{objects: []client.Object{&w.sandbox, &w.snapshot}}}
		got, err := agent.authorize(t.Context(), &w.pod)
		if c.refusal == "" {
			if err != nil || got.UID != w.snapshot.UID {
				t.Errorf("%s: got %v, %v", name, got, err)
			}
		} else if refused, _ := errors.AsType[refusal](err); got != nil || !strings.Contains(string(refused), c.refusal) {
			t.Errorf("%s: got %v, want the refusal %q", name, err, c.refusal)
		}
	}
}

// A refusal is final, and costs the sandbox its memory.
func TestAnOutageIsNoRefusal(t *testing.T) {
	down := errors.New("the API server is down")
	agent := Agent{live: cluster{err: down}}
	if _, err := agent.authorize(t.Context(), &newWake().pod); !errors.Is(err, down) {
		t.Errorf("got %#v", err)
	}
}
