//go:build linux

package agent

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// turnLease names the Lease, created by the chart, that makes the nodes take turns. Only the node that holds it may
	// restart containerd.
	turnLease = "paddock-installer"
	// turnLength is how long the Lease stays valid. It covers a change, the wait for the test pod, and a rollback. The
	// Lease is not renewed during those, because restarting k3s also stops the API server.
	turnLength = 20 * time.Minute
)

func (a *Agent) takeTurn(ctx context.Context) error {
	var lease coordinationv1.Lease
	if err := a.kube.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: turnLease}, &lease); err != nil {
		return err
	}
	holder, since := ptr.Deref(lease.Spec.HolderIdentity, ""), ptr.Deref(lease.Spec.AcquireTime, metav1.MicroTime{})
	if holder != "" && holder != a.Node && time.Since(since.Time) < turnLength {
		return fmt.Errorf("waiting for node %s to finish its turn", holder)
	}
	lease.Spec.HolderIdentity, lease.Spec.AcquireTime = &a.Node, new(metav1.NowMicro())
	return a.kube.Update(ctx, &lease)
}

// endTurn releases the Lease if this node holds it, even if an earlier pod on this node acquired it.
func (a *Agent) endTurn(ctx context.Context) error {
	var lease coordinationv1.Lease
	err := a.kube.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: turnLease}, &lease)
	if err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") != a.Node {
		return err
	}
	lease.Spec.HolderIdentity, lease.Spec.AcquireTime = nil, nil
	return a.kube.Update(ctx, &lease)
}
