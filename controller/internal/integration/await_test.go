package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

type pointerTo[T any] interface {
	*T
	client.Object
}

func (w *world) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: w.namespace, Name: name}
}

// await returns an object once it exists and passes the tests.
func await[T any, P pointerTo[T]](w *world, name string, tests ...func(P) bool) (object P) {
	w.Helper()
	w.eventually(func() error {
		object = new(T)
		err := admin.Get(ctx, w.key(name), object)
		if err == nil && slices.ContainsFunc(tests, func(test func(P) bool) bool { return !test(object) }) {
			object.SetManagedFields(nil)
			return fmt.Errorf("it is %+v", object)
		}
		return err
	})
	return object
}

func (w *world) exists(kind, name string) bool {
	w.Helper()
	object := w.object(kind, name, "")
	err := admin.Get(ctx, w.key(name), object)
	w.must(client.IgnoreNotFound(err))
	return !apierrors.IsNotFound(err)
}

func (w *world) gone(kind, name string) {
	w.Helper()
	w.eventually(func() error { return unless(!w.exists(kind, name), "%s %s exists", kind, name) })
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// has reports whether there is a condition like "Ready=True" or "Ready=False/PodFailed".
func has(conditions []metav1.Condition, wanted ...string) bool {
	return !slices.ContainsFunc(wanted, func(want string) bool {
		return !slices.ContainsFunc(conditions, func(c metav1.Condition) bool {
			state := c.Type + "=" + string(c.Status)
			return want == state || want == state+"/"+c.Reason
		})
	})
}

func (w *world) sandboxIs(name string, wanted ...string) *agents.Sandbox {
	w.Helper()
	return await(w, name, func(s *agents.Sandbox) bool { return has(s.Status.Conditions, wanted...) })
}

func (w *world) claimIs(name string, wanted ...string) *extensions.SandboxClaim {
	w.Helper()
	return await(w, name, func(c *extensions.SandboxClaim) bool { return has(c.Status.Conditions, wanted...) })
}

// served returns a claim's sandbox once the claim is Ready.
func (w *world) served(claim string) *agents.Sandbox {
	w.Helper()
	return await[agents.Sandbox](w, w.claimIs(claim, "Ready=True").Status.Sandbox.Name)
}

func (w *world) sandboxes() []agents.Sandbox {
	var list agents.SandboxList
	w.must(admin.List(ctx, &list, client.InNamespace(w.namespace)))
	return list.Items
}

// members returns the unclaimed sandboxes once there are n and all have the conditions.
func (w *world) members(n int, wanted ...string) (members []agents.Sandbox) {
	w.Helper()
	w.eventually(func() error {
		members = slices.DeleteFunc(w.sandboxes(), func(s agents.Sandbox) bool { return ownership.Pool(&s) == nil })
		fit := !slices.ContainsFunc(members, func(s agents.Sandbox) bool { return !has(s.Status.Conditions, wanted...) })
		return unless(len(members) == n && fit, "%d members, want %d; all are %v: %v", len(members), n, wanted, fit)
	})
	return members
}

// warm returns the members of "pool" once the controller itself has seen n of them Ready.
func (w *world) warm(n int) []agents.Sandbox {
	w.Helper()
	w.members(n, "Ready=True")
	await(w, "pool", func(p *extensions.SandboxWarmPool) bool { return int(p.Status.ReadyReplicas) == n })
	return w.members(n, "Ready=True")
}

func (w *world) warned(name, reason string) {
	w.Helper()
	w.eventually(func() error {
		var events corev1.EventList
		w.must(admin.List(ctx, &events, client.InNamespace(w.namespace),
			client.MatchingFields{"involvedObject.name": name, "reason": reason, "type": corev1.EventTypeWarning}))
		return unless(len(events.Items) > 0, "%s has no %s Event", name, reason)
	})
}

// stuck waits until a claim names a cause, in its status and in an Event.
func (w *world) stuck(claim, reason, detail string) {
	w.Helper()
	conditions := w.claimIs(claim, "Ready=False", "Stuck=True/"+reason).Status.Conditions
	if message := meta.FindStatusCondition(conditions, api.ConditionReady).Message; !strings.Contains(message, detail) {
		w.Errorf("the message %q lacks %q", message, detail)
	}
	w.warned(claim, reason)
}

// settle waits until the controller has written nothing here for a while.
func (w *world) settle() {
	w.Helper()
	w.eventually(func() error {
		before := len(w.writes())
		time.Sleep(1500 * time.Millisecond)
		more := w.writes()[before:]
		return unless(len(more) == 0, "the controller still writes: %v", more)
	})
}

// observe shows see every change to a kind of object from now on, in order, until stop.
func (w *world) observe(list client.ObjectList, see func(object client.Object, deleted bool)) (stop func()) {
	w.must(admin.List(ctx, list, client.InNamespace(w.namespace)))
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return admin.Watch(ctx, list, &client.ListOptions{Namespace: w.namespace, Raw: &options})
		},
	})
	w.must(err)
	var watching sync.WaitGroup
	watching.Go(func() {
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(client.Object); ok {
				see(object, event.Type == watch.Deleted)
			} else {
				w.Errorf("the watch failed: %v", event.Object)
			}
		}
	})
	stop = sync.OnceFunc(func() { watcher.Stop(); watching.Wait() })
	w.Cleanup(stop)
	return stop
}

func image(sandbox *agents.Sandbox) string { return sandbox.Spec.PodTemplate.Spec.Containers[0].Image }

func launchType(sandbox *agents.Sandbox) string { return sandbox.Labels[api.LabelLaunchType] }
