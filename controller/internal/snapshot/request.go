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
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
	"github.com/paddock-sandbox/paddock/controller/internal/store"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
)

// Patience is how long a node gets to save a sandbox.
const Patience = 10 * time.Minute

const sleepPrefix = "sleep-"

// SleepName is the name of the snapshot that holds a Sandbox's memory while it has no pod.
func SleepName(sandbox *agents.Sandbox) string { return sleepPrefix + string(sandbox.UID) }

// Readiness returns a snapshot's Ready condition, which is empty until a node has been asked.
func Readiness(snapshot *v1alpha1.SandboxSnapshot) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(snapshot.Status.Conditions, api.ConditionReady), metav1.Condition{})
}

// Stored reports whether a snapshot can be had without its node.
func Stored(snapshot *v1alpha1.SandboxSnapshot) bool {
	return meta.IsStatusConditionTrue(snapshot.Status.Conditions, v1alpha1.ConditionStored)
}

// WhyUnsavable returns what keeps a Sandbox's pod from being saved, or "".
func WhyUnsavable(settings podspec.Settings, sandbox *agents.Sandbox, pod *corev1.Pod, node store.NodeState) string {
	if why := settings.WhyUnsavable(sandbox); why != "" {
		return why
	}
	switch build, savable := podspec.BuildOf(pod); {
	case !savable:
		return "The pod started before memory sleep was turned on for it."
	case build.SpecDigest != podspec.SpecDigest(sandbox):
		return "The podTemplate has changed since the pod started."
	case !started(pod):
		return "The pod was not running."
	case node.Lost:
		return fmt.Sprintf("Node %q is not ready.", pod.Spec.NodeName)
	case !node.KeepsMemory:
		return fmt.Sprintf("Node %q lacks the label %s=true, which says that it has the runsc wrapper.", pod.Spec.NodeName, api.LabelMemorySleep)
	}
	return ""
}

// started includes a restored pod that the kubelet has yet to probe.
func started(pod *corev1.Pod) bool {
	containers := pod.Status.ContainerStatuses
	return len(containers) == 1 && containers[0].State.Running != nil && (ptr.Deref(containers[0].Started, false) || podspec.RestoresFrom(pod) != "")
}

// Request asks a savable pod's node to save it. Without a fork, the pod stops.
func Request(ctx context.Context, cluster *store.Store, snapshot *v1alpha1.SandboxSnapshot, sandbox *agents.Sandbox, pod *corev1.Pod, fork *v1alpha1.ForkSource, now time.Time) error {
	if node := sleepwire.NodeLabel(pod.Spec.NodeName); snapshot.Labels[sleepwire.LabelNode] != node {
		metav1.SetMetaDataLabel(&snapshot.ObjectMeta, sleepwire.LabelNode, node)
		save := cluster.Save
		if snapshot.UID == "" {
			save = func(ctx context.Context, object client.Object) error { return cluster.Create(ctx, object) }
		}
		if err := save(ctx, snapshot); err != nil {
			return err
		}
	}
	build, _ := podspec.BuildOf(pod)
	snapshot.Status.Origin = v1alpha1.SnapshotOrigin{
		SandboxUID: sandbox.UID, PodName: pod.Name, PodUID: pod.UID, NodeName: pod.Spec.NodeName, Sleep: fork == nil,
		SpecDigest: build.SpecDigest, GuestImage: build.GuestImage, GuestImageVolume: build.GuestImageVolume, Fork: fork,
	}
	conditions := report.Conditions{List: &snapshot.Status.Conditions, Generation: snapshot.Generation, Now: now}
	conditions.Set(api.ConditionReady, metav1.ConditionUnknown, api.ReasonSaving, fmt.Sprintf("Node %q is saving the sandbox.", pod.Spec.NodeName))
	return cluster.SaveStatus(ctx, snapshot)
}

// Unanswered says that a node has let a request wait too long.
func Unanswered(snapshot *v1alpha1.SandboxSnapshot) string {
	return fmt.Sprintf("Node %q did not save the sandbox in time. Check that its paddock-node pod is running.", snapshot.Status.Origin.NodeName)
}
