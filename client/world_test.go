package client_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

// world is a namespace with one Ready Sandbox, where the test writes each status itself.
type world struct {
	t         *testing.T
	namespace string
	client    *client.Client
	sandbox   *client.Sandbox
}

func newWorld(t *testing.T, routerURL string) *world {
	w := &world{t: t, namespace: cluster.Namespace(t), client: must(client.New(client.Options{Config: rest.CopyConfig(cluster.Config), RouterURL: routerURL}))}
	t.Cleanup(w.client.Close)
	check(t, cluster.Client.Create(t.Context(), w.newSandbox("source")))
	w.sandbox = must(w.client.Attach(t.Context(), client.AttachOptions{Namespace: w.namespace, Name: "source"}))
	w.report(ready)
	return w
}

func (w *world) newSandbox(name string) *agents.Sandbox {
	sandbox := &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name}}
	sandbox.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: "python"}}
	return sandbox
}

func (w *world) object() *agents.Sandbox {
	var sandbox agents.Sandbox
	check(w.t, cluster.Client.Get(w.t.Context(), kubeclient.ObjectKey{Namespace: w.namespace, Name: "source"}, &sandbox))
	return &sandbox
}

func condition(kind string, status metav1.ConditionStatus, reason string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: "because " + reason, LastTransitionTime: metav1.NewTime(time.Unix(1, 0))}
}

func inPhase(phase api.Phase) metav1.Condition {
	return condition(api.ConditionPhase, "True", string(phase))
}

// report makes a Ready sandbox Running too and, unless told otherwise, able to save its memory.
func (w *world) report(conditions ...metav1.Condition) {
	sandbox := w.object()
	if meta.IsStatusConditionTrue(conditions, api.ConditionReady) {
		conditions = append(conditions, inPhase(api.PhaseRunning))
		if meta.FindStatusCondition(conditions, api.ConditionSavable) == nil {
			conditions = append(conditions, condition(api.ConditionSavable, "True", api.ReasonMemory))
		}
	}
	for i := range conditions {
		conditions[i].ObservedGeneration = cmp.Or(conditions[i].ObservedGeneration, sandbox.Generation)
	}
	sandbox.Status.Conditions = conditions
	w.writeStatus(sandbox)
}

func (w *world) writeStatus(object kubeclient.Object) {
	check(w.t, cluster.Client.Status().Update(w.t.Context(), object))
}

func (w *world) awaitSuspended(want bool) {
	testenv.Eventually(w.t, func() error {
		if spec := w.object().Spec; spec.Suspended() != want {
			return fmt.Errorf("suspended is not %v", want)
		}
		return nil
	})
}

// await fills list once it has n items.
func (w *world) await(list kubeclient.ObjectList, n int) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		err := cluster.Client.List(w.t.Context(), list, kubeclient.InNamespace(w.namespace))
		if got := meta.LenList(list); err == nil && got != n {
			return fmt.Errorf("%T has %d items, want %d", list, got, n)
		}
		return err
	})
}

// begin starts a call that waits for the controller, and returns a way to its result.
func begin[T any](t *testing.T, call func(context.Context) (T, error)) func() (T, error) {
	var result T
	ended := make(chan error, 1)
	go func() {
		var err error
		result, err = call(t.Context())
		ended <- err
	}()
	return func() (T, error) {
		err := <-ended
		return result, err
	}
}
