package find

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Status is the part of a Sandbox's state that decides whether requests are forwarded, held or refused.
type Status struct {
	// Version is the Sandbox's resourceVersion.
	Version string
	Phase   api.Phase
	// Suspended means that the owner has asked for suspension. Phase may not show that yet.
	Suspended bool
	// Quarantined means that nothing may reach or wake the sandbox.
	Quarantined bool
	// IdleTimeout is zero for a sandbox that never falls asleep.
	IdleTimeout time.Duration
	ActiveUntil time.Time
	// Stuck is the reason and message of the Stuck condition, or empty if there is none.
	Stuck string
	Loss  routerwire.Loss
}

// Asleep reports whether it takes a request to bring the sandbox back.
func (s Status) Asleep() bool { return s.Phase == api.PhaseFallingAsleep || s.Phase == api.PhaseAsleep }

func statusOf(s *agents.Sandbox) Status {
	conditions := s.Status.Conditions
	status := Status{
		Version: s.ResourceVersion, Phase: api.PhaseOf(conditions), Suspended: s.Spec.Suspended(),
		Loss: routerwire.LossOf(conditions),
	}
	status.Quarantined = status.Phase == api.PhaseQuarantined || meta.IsStatusConditionTrue(conditions, api.ConditionQuarantined)
	// Anyone who can edit the Sandbox can set this annotation. Ignore a very short timeout, which would make the router
	// write to the API server constantly.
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

// StatusOf returns a Sandbox's status from the cache. It does not follow aliases.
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

// OnChange registers a callback that gets a Sandbox's UID whenever the Sandbox or its pod changes. If a pod has left
// its address, the callback gets that address too. A pod leaves its address when it is deleted, and when its runtime
// dies and the kubelet restarts it at another.
func (f *Finder) OnChange(changed func(sandboxUID string, left *Address)) error {
	onSandbox := func(before, after *sandbox) { changed(string(cmp.Or(after, before).UID), nil) }
	onPod := func(before, after *pod) {
		if after == nil || (before != nil && before.ip.IsValid() && (before.ip != after.ip || before.UID != after.UID)) {
			changed(string(before.sandbox), &Address{string(before.UID), before.ip})
		}
		if after != nil {
			changed(string(after.sandbox), nil)
		}
	}
	return cmp.Or(f.watched.sandboxes.OnChange(onSandbox), f.watched.sandboxPods.OnChange(onPod))
}

// MarkActive keeps a Sandbox awake until a time, or wakes it.
func (f *Finder) MarkActive(ctx context.Context, namespace, name, uid string, until time.Time) error {
	// A UID is immutable, so including it makes the patch fail on a later Sandbox of the same name.
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		UID: types.UID(uid), Annotations: map[string]string{api.AnnotationActiveUntil: until.UTC().Format(time.RFC3339Nano)},
	}})
	err := f.live.sandboxes.Patch(types.MergePatchType).Namespace(namespace).Resource("sandboxes").Name(name).
		Body(patch).Do(ctx).Error()
	if err != nil {
		return fmt.Errorf("mark sandbox %s/%s as active: %w", namespace, name, err)
	}
	return nil
}
