package cluster

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

const leaseName, silentHolder = "paddock-controller", "benchmark"

// SilenceLeader simulates a crash of the controller's leader, by giving its lease to a holder that never renews it. A
// crash is the slow kind of failover, because the standby must wait for the lease to expire. A leader whose pod is
// deleted releases the lease instead.
func (c *Cluster) SilenceLeader(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"spec":{"holderIdentity":%q}}`, silentHolder)
	if _, err := c.Clientset.CoordinationV1().Leases(c.SystemNamespace).Patch(ctx, leaseName, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("take the controller's lease: %w", err)
	}
	return nil
}

// HasLeader reports whether a replica holds the lease.
func (c *Cluster) HasLeader(ctx context.Context) (bool, error) {
	lease, err := c.Clientset.CoordinationV1().Leases(c.SystemNamespace).Get(ctx, leaseName, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	return holder != "" && holder != silentHolder, nil
}
