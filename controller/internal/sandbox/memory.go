package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/controller/internal/store"
)

// A sandbox's memory is in its pod or in its sleep snapshot. The MemoryKept condition is stored before
// each move, so that a pass which finds neither knows that something was lost, and says so.

var memoryStatus = map[string]metav1.ConditionStatus{
	api.ReasonSaving: metav1.ConditionUnknown, api.ReasonRestoring: metav1.ConditionUnknown,
	api.ReasonSaved: metav1.ConditionTrue, api.ReasonRestored: metav1.ConditionTrue, api.ReasonNotStopped: metav1.ConditionTrue,
	api.ReasonVolumesOnly: metav1.ConditionFalse, api.ReasonSaveFailed: metav1.ConditionFalse, api.ReasonMemoryLost: metav1.ConditionFalse,
}

// memoryNote is what a pass has found out about the memory. It is empty if nothing is new.
type memoryNote struct{ reason, message string }

func (p *pass) storedMemory() metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(p.sandbox.Status.Conditions, api.ConditionMemoryKept), metav1.Condition{})
}

// memoryIs reports whether the condition has, or is about to get, one of the reasons. No condition has "".
func (p *pass) memoryIs(reasons ...string) bool {
	return slices.Contains(reasons, cmp.Or(p.memory.reason, p.storedMemory().Reason))
}

func (p *pass) note(reason, message string) { p.memory = memoryNote{reason, message} }

func (p *pass) lose(why string) {
	p.note(api.ReasonMemoryLost, why+" The sandbox starts afresh, with only its volumes.")
}

// followMemory sees a save or a restore to its end. While one is under way, nothing else may touch the pod.
func (p *pass) followMemory(ctx context.Context) (underWay bool, err error) {
	if err := p.findSnapshot(ctx); err != nil {
		return true, err
	}
	switch pod := p.pod(); {
	case len(p.pods) == 0:
		return false, p.checkSnapshot(ctx)
	case pod == nil:
		return false, nil
	case p.snapshot != nil && p.snapshot.Status.Origin.PodUID == pod.UID:
		return p.followSave(ctx, pod)
	case podspec.RestoresFrom(pod) != "" && !restored(pod):
		return true, p.followRestore(ctx, pod)
	default:
		// A snapshot that has an origin here is older than the running pod.
		used := p.snapshot != nil && p.snapshot.Status.Origin.PodUID != ""
		// Saved is still stored if a leader died as it made this pod.
		unrecorded := pod.DeletionTimestamp == nil && p.memoryIs(api.ReasonSaved)
		if restored(pod) && (used || unrecorded || p.memoryIs("", api.ReasonRestoring)) {
			p.note(api.ReasonRestored, "The sandbox has the processes and files that it was saved with.")
		}
		if pod.DeletionTimestamp == nil && !p.wantsStop() && p.memoryIs(api.ReasonSaving, api.ReasonSaved) {
			p.note(api.ReasonNotStopped, "The sandbox was needed again before it had stopped.")
		}
		// A liveness probe fails on a paused pod, and the kubelet may report its restart only now.
		if stored := p.storedMemory(); stored.Reason == api.ReasonSaveFailed && endedSince(pod, stored.LastTransitionTime.Add(-time.Minute)) {
			p.note(api.ReasonMemoryLost, endedMessage)
		}
		if used || !p.wantsStop() {
			err = p.dropSnapshot(ctx)
		}
		return err != nil, err
	}
}

func (p *pass) findSnapshot(ctx context.Context) error {
	var found v1alpha1.SandboxSnapshot
	key := store.Beside(p.sandbox, snapshot.SleepName(p.sandbox))
	reader := client.Reader(p.Store)
	if p.memoryIs(api.ReasonSaving, api.ReasonSaved, api.ReasonRestoring) {
		reader = p.Store.Live
	}
	switch err := reader.Get(ctx, key, &found); {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case !p.owns(&found) || found.DeletionTimestamp != nil:
		return nil // Creating ours will fail, and say why.
	case p.Store.Stale(&found):
		return errOvertaken
	}
	p.snapshot = &found
	return nil
}

// dropSnapshot fails if the node has written to the snapshot since it was read.
func (p *pass) dropSnapshot(ctx context.Context) error {
	if p.snapshot == nil {
		return nil
	}
	if err := p.Store.RemoveUnchanged(ctx, p.snapshot); err != nil {
		return err
	}
	p.Store.SawDeleted(p.snapshot)
	p.snapshot = nil
	return nil
}

// checkSnapshot leaves a sandbox that has no pod with a snapshot that it can start from, or with none.
func (p *pass) checkSnapshot(ctx context.Context) error {
	saved := p.snapshot != nil && snapshot.Readiness(p.snapshot).Status == metav1.ConditionTrue
	switch {
	case p.memoryIs("", api.ReasonVolumesOnly, api.ReasonMemoryLost):
	case p.snapshot == nil && p.memoryIs(api.ReasonSaved):
		p.lose("The snapshot was deleted.")
	case !saved || p.snapshot.Status.UsedBy != "":
		p.lose("The pod ended, and its memory had not been saved since it last ran.")
	case snapshot.Unreachable(ctx, p.Store, p.snapshot):
		p.lose(fmt.Sprintf("The snapshot was only on node %q, which is gone.", p.snapshot.Status.Origin.NodeName))
	default:
		p.note(api.ReasonSaved, savedMessage)
		return nil
	}
	return p.dropSnapshot(ctx)
}

func (p *pass) setMemoryKept(c report.Conditions) {
	switch {
	case p.expired() && p.memoryIs(api.ReasonSaving, api.ReasonSaved, api.ReasonRestoring):
		c.Set(api.ConditionMemoryKept, metav1.ConditionFalse, api.ReasonVolumesOnly, "The sandbox has expired.")
	case p.memory.reason != "":
		c.Set(api.ConditionMemoryKept, memoryStatus[p.memory.reason], p.memory.reason, p.memory.message)
	}
}

// announceMemory follows a write of the status.
func (p *pass) announceMemory(before []metav1.Condition) {
	was, is := meta.FindStatusCondition(before, api.ConditionMemoryKept), p.storedMemory()
	if is.Reason == "" || is.Status == metav1.ConditionUnknown || (was != nil && was.Reason == is.Reason) {
		return
	}
	p.Observer.Settled(is.Reason)
	if is.Reason == api.ReasonMemoryLost || is.Reason == api.ReasonSaveFailed {
		p.Events.Warn(p.sandbox, &report.Problem{Reason: is.Reason, Message: is.Message})
	}
}
