package find

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

// Sleep is what a Sandbox says about its sleep.
type Sleep struct {
	// Version is the Sandbox's resourceVersion.
	Version string
	// IdleTimeout is zero for a sandbox that never falls asleep.
	IdleTimeout time.Duration
	ActiveUntil time.Time
	Asleep      bool
	// Saving means that the pod, if there is one, may be paused at any moment.
	Saving bool
	Waking bool
	// Quarantined means that nothing may reach or wake the sandbox.
	Quarantined bool
	// Stuck is why a sandbox that is waking needs a person, if it does.
	Stuck string
}

func sleepOf(s *agents.Sandbox) Sleep {
	conditions := s.Status.Conditions
	sleep := Sleep{
		Version: s.ResourceVersion, Quarantined: meta.IsStatusConditionTrue(conditions, api.ConditionQuarantined),
		Asleep: meta.IsStatusConditionTrue(conditions, api.ConditionAsleep), Waking: meta.IsStatusConditionFalse(conditions, api.ConditionAsleep),
	}
	// Anyone who edits the Sandbox can set these, and must not be able to make us write without pause.
	if timeout, _ := time.ParseDuration(s.Annotations[api.AnnotationIdleTimeout]); timeout >= 2*time.Second {
		sleep.IdleTimeout = timeout
	}
	sleep.ActiveUntil, _ = time.Parse(time.RFC3339, s.Annotations[api.AnnotationActiveUntil])
	if memory := meta.FindStatusCondition(conditions, api.ConditionMemoryKept); memory != nil {
		sleep.Saving = memory.Reason == api.ReasonSaving || memory.Reason == api.ReasonSaved
	}
	if stuck := meta.FindStatusCondition(conditions, api.ConditionStuck); stuck != nil {
		sleep.Stuck = stuck.Reason
	}
	return sleep
}

// Watched is Find without the check against the API server, for callers who will ask again.
func (f *Finder) Watched(ctx context.Context, q Query) (Endpoint, error) {
	v, err := look(ctx, f.watched, q.Namespace, q.Name)
	if err != nil {
		return Endpoint{}, err
	}
	return v.endpoint(q)
}

// SleepOf returns the watch's opinion of a Sandbox that is no alias, and whether it is suspended.
func (f *Finder) SleepOf(namespace, name, uid string) (sleep Sleep, suspended, found bool) {
	s, _ := f.watched.sandbox(context.Background(), namespace, name)
	if s == nil || string(s.UID) != uid {
		return Sleep{}, false, false
	}
	return s.sleep, s.suspended, true
}

// OnChange has changed called with a Sandbox's UID whenever the watches hear of it or its pod.
func (f *Finder) OnChange(changed func(sandboxUID string)) error {
	hear := func(object any) {
		if gone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = gone.Obj
		}
		switch o := object.(type) {
		case *sandbox:
			changed(string(o.UID))
		case *pod:
			changed(string(o.sandbox))
		}
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: hear, UpdateFunc: func(_, object any) { hear(object) }, DeleteFunc: hear}
	if _, err := f.watched.sandboxes.AddEventHandler(handler); err != nil {
		return err
	}
	_, err := f.watched.sandboxPods.AddEventHandler(handler)
	return err
}

// MarkActive keeps a Sandbox awake until a time, or wakes it.
func (f *Finder) MarkActive(ctx context.Context, namespace, name, uid string, until time.Time) error {
	// The UID cannot be changed, so naming it makes the patch fail on a successor.
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		UID: types.UID(uid), Annotations: map[string]string{api.AnnotationActiveUntil: until.UTC().Format(time.RFC3339Nano)},
	}})
	if err := f.live.sandboxes.Patch(types.MergePatchType).Namespace(namespace).Resource("sandboxes").Name(name).Body(patch).Do(ctx).Error(); err != nil {
		return fmt.Errorf("mark sandbox %s/%s as active: %w", namespace, name, err)
	}
	return nil
}
