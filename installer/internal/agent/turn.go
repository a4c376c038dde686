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
	// turnLease comes with the chart. Only the node that holds it may restart containerd.
	turnLease = "paddock-installer"
	// turnLength outlasts a change, its proof and its rollback. The turn is not renewed meanwhile, because restarting k3s
	// takes the API server away.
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

// endTurn also ends one that an earlier pod on this node took.
func (a *Agent) endTurn(ctx context.Context) error {
	var lease coordinationv1.Lease
	err := a.kube.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: turnLease}, &lease)
	if err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") != a.Node {
		return err
	}
	lease.Spec.HolderIdentity, lease.Spec.AcquireTime = nil, nil
	return a.kube.Update(ctx, &lease)
}
