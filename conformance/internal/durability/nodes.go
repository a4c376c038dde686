package durability

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

const uncordonTimeout = time.Minute

var needsCordon = []cluster.Feature{cluster.TwoNodes, cluster.Cordon}

// These run alone, so that only one node is cordoned at a time.
var nodeCases = slices.Concat(atEachLevel(suite.Case{
	Name:      "drain-moves-sandbox",
	Behaviour: "A sandbox that is evicted from a cordoned node carries on with its files on another.",
	Needs:     needsCordon,
	Alone:     true,
}, drainMovesSandbox), atEachLevel(suite.Case{
	Name:      "drain-moves-sleeper",
	Behaviour: "A cordoned node does not keep the only copy of a sleeping sandbox, which wakes with its files on another.",
	Needs:     needsCordon,
	Alone:     true,
}, drainMovesSleeper))

func drainMovesSandbox(t *suite.T, at level) {
	b := newBox(t, at)
	pod := b.pod(t)
	defer cordon(t, pod)()
	evict(t, pod)
	expectOtherNode(t, b.awaitNewPod(t, pod), pod)
	b.expectIntact(t)
}

func drainMovesSleeper(t *suite.T, at level) {
	b := newBox(t, at)
	pod := b.pod(t)
	fixture.PutToSleep(t, b.policy, b.Sandbox)
	snapshots := fixture.Snapshots(t)
	suite.Equal(t, "the number of snapshots", len(snapshots), 1)
	snapshot := &snapshots[0]

	defer cordon(t, pod)()
	t.Await(snapshot, "be stored, or leave the node "+pod.Spec.NodeName, func() bool {
		stored := meta.IsStatusConditionTrue(snapshot.Status.Conditions, v1alpha1.ConditionStored)
		return stored || snapshot.Status.Holder() != pod.Spec.NodeName
	})
	b.expectIntact(t)
	expectOtherNode(t, b.pod(t), pod)
}

func expectOtherNode(t *suite.T, pod, old *corev1.Pod) {
	t.Expect(pod.Spec.NodeName != old.Spec.NodeName, "the sandbox to leave the cordoned node", "it is on %s", pod.Spec.NodeName)
}

// cordon marks a pod's node as unschedulable. The caller must defer uncordon, so that it also runs after a failure or
// an interruption.
func cordon(t *suite.T, pod *corev1.Pod) (uncordon func()) {
	var nodes corev1.NodeList
	t.Must(t.Kube.List(t.Ctx, &nodes, client.MatchingLabels(pod.Spec.NodeSelector)), "list the nodes")
	name := pod.Spec.NodeName
	// A node that someone else has cordoned must not be uncordoned by the suite.
	if !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return n.Name == name && !n.Spec.Unschedulable }) {
		t.NotRun("the sandbox's node " + name + " is already cordoned")
	}
	if !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return n.Name != name && tolerates(pod, n) }) {
		t.NotRun("no node but " + name + " takes this sandbox's pod")
	}

	uncordon = func() {
		if err := setUnschedulable(t, name, false); err != nil {
			t.FailWithFix("to uncordon the node "+name, err.Error(), "Run `kubectl uncordon "+name+"`.")
		}
	}
	if err := setUnschedulable(t, name, true); err != nil {
		if !apierrors.IsForbidden(err) {
			uncordon() // The patch may have been applied even though its response was lost.
		}
		t.Must(err, "cordon the node "+name)
	}
	return uncordon
}

// tolerates reports whether a pod tolerates a node's taints. That rules out nodes that are cordoned or not ready, since
// Kubernetes gives those a NoSchedule taint.
func tolerates(pod *corev1.Pod, node corev1.Node) bool {
	for _, taint := range node.Spec.Taints {
		matches := func(t corev1.Toleration) bool {
			return t.Key == taint.Key && (t.Effect == "" || t.Effect == taint.Effect)
		}
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(pod.Spec.Tolerations, matches) {
			return false
		}
	}
	return true
}

// setUnschedulable retries for a while, and carries on when the run is interrupted.
func setUnschedulable(t *suite.T, name string, value bool) (err error) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, value))
	ctx := context.WithoutCancel(t.Ctx)
	_ = wait.PollUntilContextTimeout(ctx, time.Second, uncordonTimeout, true, func(ctx context.Context) (bool, error) {
		err = client.IgnoreNotFound(t.Kube.Patch(ctx, node, patch))
		return err == nil || apierrors.IsForbidden(err), nil
	})
	return err
}
