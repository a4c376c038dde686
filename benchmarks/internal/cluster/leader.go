package cluster

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Leader names the pod that holds the lease of Paddock's controller, or returns "".
func (c *Cluster) Leader(ctx context.Context) (string, error) {
	lease, err := c.Clientset.CoordinationV1().Leases(c.SystemNamespace).Get(ctx, "paddock-controller", metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("find the controller's leader: %w", err)
	}
	pod, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	return pod, nil
}
