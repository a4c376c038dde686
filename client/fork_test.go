package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
)

// settleSnapshot gives the namespace's one snapshot its outcome.
func (w *world) settleSnapshot(status metav1.ConditionStatus, reason string, claimed bool) *v1alpha1.SandboxSnapshot {
	var list v1alpha1.SandboxSnapshotList
	w.await(&list, 1)
	snapshot := &list.Items[0]
	snapshot.Status = v1alpha1.SandboxSnapshotStatus{Conditions: []metav1.Condition{condition(api.ConditionReady, status, reason)}, SizeBytes: 42}
	snapshot.Status.Origin.SandboxUID = w.object().UID
	snapshot.Status.Origin.Fork = &v1alpha1.ForkSource{
		Claimed: claimed, Annotations: map[string]string{api.AnnotationTemplate: "python"}, PodTemplate: w.object().Spec.PodTemplate,
	}
	w.writeStatus(snapshot)
	return snapshot
}

func (w *world) beginSnapshot() func() (client.Snapshot, error) {
	return begin(w.t, func(ctx context.Context) (client.Snapshot, error) { return w.sandbox.Snapshot(ctx, "saved") })
}

func TestOnlyASavedSnapshotStays(t *testing.T) {
	w := newWorld(t, "")
	snapshot := w.beginSnapshot()
	w.settleSnapshot("False", api.ReasonRefused, false)
	_, err := snapshot()
	if refusal, ok := errors.AsType[*client.SaveError](err); !ok || refusal.Reason != api.ReasonRefused {
		t.Fatalf("got %v", err)
	}
	w.await(&v1alpha1.SandboxSnapshotList{}, 0)

	snapshot = w.beginSnapshot()
	object := w.settleSnapshot("True", api.ReasonSaved, false)
	if got := must(snapshot()); got != (client.Snapshot{Name: "saved", SizeBytes: 42}) || object.Spec.SandboxName != "source" || object.OwnerReferences != nil {
		t.Errorf("got %+v for %+v", got, object)
	}
	if _, err := w.beginSnapshot()(); err == nil || !strings.Contains(err.Error(), "choose another name") {
		t.Errorf("with a name that is taken: %v", err)
	}
	w.await(&v1alpha1.SandboxSnapshotList{}, 1)
}

func TestForksOfAClaimAreAllOrNothing(t *testing.T) {
	for name, last := range map[string]metav1.Condition{"all": restored, "nothing": memoryLost} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			fork := begin(t, func(ctx context.Context) ([]*client.Sandbox, error) { return w.sandbox.Fork(ctx, 3) })
			snapshot := w.settleSnapshot("True", api.ReasonSaved, true)
			if owners := snapshot.OwnerReferences; len(owners) != 1 || owners[0].UID != w.object().UID {
				t.Errorf("the temporary snapshot's owners are %v", owners)
			}
			var claims extensions.SandboxClaimList
			w.await(&claims, 3)
			for i, kept := range []metav1.Condition{restored, restored, last} {
				claim := &claims.Items[i]
				if claim.Annotations[api.AnnotationSnapshot] != snapshot.Name || claim.Spec.SandboxTemplateRef.Name != "python" {
					t.Errorf("got the claim %+v", claim)
				}
				claim.Status.Conditions, claim.Status.Sandbox.Name = []metav1.Condition{ready, kept}, claim.Name
				w.writeStatus(claim)
			}
			forks, err := fork()
			if failure, ok := errors.AsType[*client.ForkError](err); last == memoryLost && (!ok || failure.Status.Reason != api.ReasonMemoryLost || forks != nil) {
				t.Errorf("got %v, %v", forks, err)
			} else if last == restored && (err != nil || len(forks) != 3 || forks[0].Name() != forks[0].ClaimName()) {
				t.Errorf("got %v, %v", forks, err)
			}
			w.await(&claims, len(forks))
			w.await(&v1alpha1.SandboxSnapshotList{}, 0)
		})
	}
}

func TestAStuckForkOfABareSandboxIsReleased(t *testing.T) {
	w := newWorld(t, "")
	options := client.ForkOptions{Namespace: w.namespace, Snapshot: "saved"}
	if _, err := w.client.Fork(t.Context(), options); err == nil || !strings.Contains(err.Error(), "get sandboxsnapshots") {
		t.Errorf("with no snapshot: %v", err)
	}
	snapshot := w.beginSnapshot()
	w.settleSnapshot("True", api.ReasonSaved, false)
	must(snapshot())

	fork := begin(t, func(ctx context.Context) (*client.Sandbox, error) { return w.client.Fork(ctx, options) })
	var sandboxes agents.SandboxList
	w.await(&sandboxes, 2)
	bare := &sandboxes.Items[0]
	if bare.Annotations[api.AnnotationSnapshot] != "saved" || bare.Annotations[api.AnnotationTemplate] != "python" || bare.Spec.PodTemplate.Spec.Containers[0].Image != "python" {
		t.Errorf("got the Sandbox %+v", bare)
	}
	if bare.Annotations[api.AnnotationForkedFrom] != "source" || bare.Labels[api.LabelForkedFromUID] != w.sandbox.UID() {
		t.Errorf("the fork does not name its source: %+v", bare.ObjectMeta)
	}
	bare.Status.Conditions = []metav1.Condition{
		condition(api.ConditionReady, "False", api.ReasonDependenciesNotReady), condition(api.ConditionStuck, "True", api.ReasonSnapshotUnavailable),
	}
	w.writeStatus(bare)
	if _, err := fork(); err == nil || !strings.HasSuffix(err.Error(), "/saved: SnapshotUnavailable: because SnapshotUnavailable") {
		t.Errorf("got %v", err)
	}
	w.await(&sandboxes, 1)
}

func TestAForkOfFilesNeedsNoMemory(t *testing.T) {
	w := newWorld(t, "")
	snapshot := w.beginSnapshot()
	object := w.settleSnapshot("True", api.ReasonSaved, true)
	must(snapshot())
	object.Status.Origin.Contents = v1alpha1.ContentsFiles
	w.writeStatus(object)

	fork := begin(t, func(ctx context.Context) (*client.Sandbox, error) {
		return w.client.Fork(ctx, client.ForkOptions{Namespace: w.namespace, Snapshot: "saved"})
	})
	var claims extensions.SandboxClaimList
	w.await(&claims, 1)
	claim := &claims.Items[0]
	claim.Status.Conditions, claim.Status.Sandbox.Name = []metav1.Condition{ready, filesOnly, filesKept}, claim.Name
	w.writeStatus(claim)
	if got, err := fork(); err != nil || !got.FilesOnly() {
		t.Errorf("got %+v, %v", got, err)
	}
}
