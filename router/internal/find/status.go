package find

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Status is what a Sandbox says about itself.
type Status struct {
	// Version is the Sandbox's resourceVersion.
	Version string
	Phase   api.Phase
	// Suspended is the owner's wish, which the phase follows.
	Suspended bool
	// Quarantined means that nothing may reach or wake the sandbox.
	Quarantined bool
	// IdleTimeout is zero for a sandbox that never falls asleep.
	IdleTimeout time.Duration
	ActiveUntil time.Time
	// Stuck is why the sandbox needs a person, if it does.
	Stuck string
	Loss  routerwire.Loss
}

// Asleep reports whether it takes a request to bring the sandbox back.
func (s Status) Asleep() bool { return s.Phase == api.PhaseFallingAsleep || s.Phase == api.PhaseAsleep }

func statusOf(s *agents.Sandbox) Status {
	conditions := s.Status.Conditions
	status := Status{
		Version: s.ResourceVersion, Phase: api.PhaseOf(conditions), Suspended: s.Spec.Suspended(), Loss: routerwire.LossOf(conditions),
	}
	status.Quarantined = status.Phase == api.PhaseQuarantined || meta.IsStatusConditionTrue(conditions, api.ConditionQuarantined)
	// Anyone who edits the Sandbox can set these, and must not be able to make us write without pause.
	if timeout, _ := time.ParseDuration(s.Annotations[api.AnnotationIdleTimeout]); timeout >= 2*time.Second {
		status.IdleTimeout = timeout
	}
	status.ActiveUntil = api.ActiveUntil(s.Annotations)
	if stuck := meta.FindStatusCondition(conditions, api.ConditionStuck); stuck != nil {
		status.Stuck = fmt.Sprintf("%s: %.400s", stuck.Reason, stuck.Message)
	}
	return status
}

// Watched is Find without the check against the API server, for callers who will ask again.
func (f *Finder) Watched(ctx context.Context, q Query) (Endpoint, error) {
	v, err := look(ctx, f.watched, q.Namespace, q.Name)
	if err != nil {
		return Endpoint{}, err
	}
	return v.endpoint(q)
}

// StatusOf returns the watch's opinion of a Sandbox that is no alias.
func (f *Finder) StatusOf(namespace, name, uid string) (status Status, found bool) {
	s, _ := f.watched.sandbox(context.Background(), namespace, name)
	if s == nil || string(s.UID) != uid {
		return Status{}, false
	}
	return s.status, true
}

// Address is where a pod could be reached.
type Address struct {
	PodUID string
	IP     netip.Addr
}

// OnChange has changed called with a Sandbox's UID whenever the watches hear of it or its pod.
// If the news is that a pod has left an address, changed gets that too. A pod leaves its address
// when it is deleted, and when its runtime dies and the kubelet starts it again at another.
func (f *Finder) OnChange(changed func(sandboxUID string, left *Address)) error {
	hear := func(object any) {
		switch o := object.(type) {
		case *sandbox:
			changed(string(o.UID), nil)
		case *pod:
			changed(string(o.sandbox), nil)
		}
	}
	hearGone := func(object any) {
		if last, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = last.Obj
		}
		if p, ok := object.(*pod); ok {
			changed(string(p.sandbox), &Address{string(p.UID), p.ip})
			return
		}
		hear(object)
	}
	hearUpdate := func(before, after any) {
		if p, ok := before.(*pod); ok && p.ip.IsValid() && (p.ip != after.(*pod).ip || p.UID != after.(*pod).UID) {
			hearGone(before)
		}
		hear(after)
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: hear, UpdateFunc: hearUpdate, DeleteFunc: hearGone}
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
