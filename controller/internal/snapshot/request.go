package snapshot

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

const sleepPrefix = "sleep-"

// SleepName is the name of the snapshot that holds a Sandbox's work while it has no pod.
func SleepName(sandbox *agents.Sandbox) string { return sleepPrefix + string(sandbox.UID) }

// Readiness returns a snapshot's Ready condition, which is empty until a node has been asked.
func Readiness(snapshot *v1alpha1.SandboxSnapshot) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(snapshot.Status.Conditions, api.ConditionReady), metav1.Condition{})
}

// Stored reports whether the object store has a copy of a snapshot.
func Stored(snapshot *v1alpha1.SandboxSnapshot) bool {
	return meta.IsStatusConditionTrue(snapshot.Status.Conditions, v1alpha1.ConditionStored)
}

// Order is what the controller asks a pod's node to save.
type Order struct {
	Sandbox *agents.Sandbox
	Pod     *corev1.Pod
	Level   lifecycle.Level
	// Fork is nil for a sleep snapshot, after which the pod stops.
	Fork *v1alpha1.ForkSource
}

// Request hands a snapshot to the pod's node, and creates the object first if it is new.
func Request(ctx context.Context, kube *kubeapi.Client, snapshot *v1alpha1.SandboxSnapshot, order Order, now time.Time) error {
	pod := order.Pod
	if node := sleepwire.NodeLabel(pod.Spec.NodeName); snapshot.Labels[sleepwire.LabelNode] != node {
		metav1.SetMetaDataLabel(&snapshot.ObjectMeta, sleepwire.LabelNode, node)
		save := kube.Save
		if snapshot.UID == "" {
			save = func(ctx context.Context, object client.Object) error { return kube.Create(ctx, object) }
		}
		if err := save(ctx, snapshot); err != nil {
			return err
		}
	}
	build, contents := podspec.BuildOf(pod), v1alpha1.ContentsFiles
	if order.Level == lifecycle.LevelMemory {
		if contents = v1alpha1.ContentsMemoryAndFiles; !build.FilesApart {
			contents = v1alpha1.ContentsCheckpoint
		}
	}
	snapshot.Status.Origin = v1alpha1.SnapshotOrigin{
		SandboxUID: order.Sandbox.UID, PodName: pod.Name, PodUID: pod.UID, NodeName: pod.Spec.NodeName,
		Contents: contents, Sleep: order.Fork == nil, Fork: order.Fork,
		SpecDigest: build.SpecDigest, Folders: build.Folders,
		GuestImage: build.GuestImage, GuestImageVolume: build.GuestImageVolume, GuestPort: build.GuestPort,
	}
	conditions := kubestatus.Conditions{List: &snapshot.Status.Conditions, Generation: snapshot.Generation, Now: now}
	conditions.Set(api.ConditionReady, metav1.ConditionUnknown, api.ReasonSaving,
		fmt.Sprintf("Node %q is saving the sandbox.", pod.Spec.NodeName))
	return kube.SaveStatus(ctx, snapshot)
}

// Unanswered returns the message for a node that did not save a snapshot in time.
func Unanswered(snapshot *v1alpha1.SandboxSnapshot) string {
	return fmt.Sprintf("Node %q did not save the sandbox in time. Check that its paddock-node pod is running.",
		snapshot.Status.Origin.NodeName)
}
