package snapshot

import (
	"context"
	"hash/crc32"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
)

// OnlyOnHolder reports whether a snapshot is saved, and would be lost with the node that keeps it.
func OnlyOnHolder(snapshot *v1alpha1.SandboxSnapshot) bool {
	return Readiness(snapshot).Status == metav1.ConditionTrue && !Stored(snapshot) && snapshot.DeletionTimestamp == nil
}

// OnlyCopiesOn returns the snapshots that would be lost with a node. They share memory with the cache.
func OnlyCopiesOn(ctx context.Context, kube *kubeapi.Client, node string) ([]v1alpha1.SandboxSnapshot, error) {
	snapshots, err := kube.SnapshotsOn(ctx, node)
	return slices.DeleteFunc(snapshots, func(s v1alpha1.SandboxSnapshot) bool {
		return s.Status.Holder() != node || !OnlyOnHolder(&s)
	}), err
}

// Holders queues the node that holds a snapshot. After a move it also queues the previous holder.
var Holders = handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: object.(*v1alpha1.SandboxSnapshot).Status.Holder()}}}
})

// Unreachable reports whether a snapshot's only copy has left the cluster with its node.
func Unreachable(ctx context.Context, kube *kubeapi.Client, snapshot *v1alpha1.SandboxSnapshot) bool {
	return OnlyOnHolder(snapshot) && !kube.Node(ctx, snapshot.Status.Holder()).Known
}

// Leaving reports whether a snapshot's only copy is on a cordoned node, and has somewhere to go.
func Leaving(ctx context.Context, kube *kubeapi.Client, snapshot *v1alpha1.SandboxSnapshot) bool {
	return OnlyOnHolder(snapshot) && kube.Node(ctx, snapshot.Status.Holder()).Cordoned &&
		(uploading(snapshot) || destination(ctx, kube, snapshot) != "")
}

// AnyLeaving is Leaving for the only copies on one node.
func AnyLeaving(ctx context.Context, kube *kubeapi.Client, copies []v1alpha1.SandboxSnapshot) bool {
	if len(copies) == 0 {
		return false
	}
	// Checking one snapshot is enough, because a node that can take one can take any. Prefer one that is uploading,
	// since it needs no other node.
	i := slices.IndexFunc(copies, func(s v1alpha1.SandboxSnapshot) bool { return uploading(&s) })
	return Leaving(ctx, kube, &copies[max(i, 0)])
}

func uploading(snapshot *v1alpha1.SandboxSnapshot) bool {
	stored := meta.FindStatusCondition(snapshot.Status.Conditions, v1alpha1.ConditionStored)
	return stored != nil && stored.Reason == v1alpha1.ReasonUploading
}

// destination returns the node that should take a snapshot over from its cordoned holder, or "" if none can.
func destination(ctx context.Context, kube *kubeapi.Client, snapshot *v1alpha1.SandboxSnapshot) string {
	nodes := kube.Nodes(ctx)
	var able, alike []string
	for name, advert := range kube.Adverts(ctx) {
		if node := nodes[name]; !node.Known || node.Cordoned || node.Lost {
			continue
		}
		if name == snapshot.Status.MoveTo {
			return name
		}
		able = append(able, name)
		// Prefer a node that can restore the snapshot, so that waking does not have to copy it again.
		if advert.RuntimeFor(snapshot.Status.Runtime.Runsc) == snapshot.Status.Runtime {
			alike = append(alike, name)
		}
	}
	if len(alike) > 0 {
		able = alike
	}
	if len(able) == 0 {
		return ""
	}
	// The UID spreads a node's snapshots over the others, and gives the same answer each time.
	slices.Sort(able)
	return able[int(crc32.ChecksumIEEE([]byte(snapshot.UID))>>1)%len(able)]
}

// UnfitNodes returns the nodes with memory sleep that cannot restore a snapshot's memory.
// If that leaves none, now or later, it also says why.
func UnfitNodes(ctx context.Context, kube *kubeapi.Client, snapshot *v1alpha1.SandboxSnapshot) (unfit []string, whyNone string) {
	needs, adverts := snapshot.Status.Runtime, kube.Adverts(ctx)
	var otherRunsc, otherCPU []string
	fit := 0
	for name, node := range kube.Nodes(ctx) {
		// A node that has not published its runtime, as during an upgrade, is assumed to fit.
		switch has := adverts[name].RuntimeFor(needs.Runsc); {
		case !node.KeepsMemory:
		case has.Runsc != "" && needs.Runsc != "" && has.Runsc != needs.Runsc:
			otherRunsc = append(otherRunsc, name)
		case has.CPU != "" && needs.CPU != "" && has.CPU != needs.CPU:
			otherCPU = append(otherCPU, name)
		default:
			fit++
		}
	}
	switch {
	case fit > 0:
		unfit = append(otherRunsc, otherCPU...)
	case len(otherCPU) > 0:
		unfit = otherRunsc // Another processor may have all the features that are needed, so it is worth a try.
	case len(otherRunsc) > 0:
		return nil, "No node has the runsc that saved the memory."
	case !Stored(snapshot):
		// With a store, the nodes may be in a pool that has scaled to zero.
		return nil, "No node has memory sleep turned on any more."
	}
	slices.Sort(unfit)
	return unfit, ""
}
