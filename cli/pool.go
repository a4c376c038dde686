package cli

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/paddock-sandbox/paddock/api/extensions"
)

// The chart's starter namespace and its pool.
const (
	starterNamespace = "agent-sandbox"
	starterPool      = "python-sandbox-pool"
)

// defaultPool is the pool to use when the user names none.
func (c *cluster) defaultPool(ctx context.Context) (string, error) {
	lister, err := metadata.NewForConfig(c.config)
	if err != nil {
		return "", err
	}
	pools, err := lister.Resource(extensions.GroupVersion.WithResource("sandboxwarmpools")).Namespace(c.namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return starterPool, nil // If that is wrong too, the claim says why.
	}
	if err != nil {
		return "", fmt.Errorf("list the pools in namespace %s: %w", c.namespace, err)
	}
	var names []string
	for _, pool := range pools.Items {
		names = append(names, pool.Name)
	}
	switch len(names) {
	case 0:
		return "", fmt.Errorf("namespace %s has no SandboxWarmPool; create one, or choose a namespace with -n (the chart's is %s)", c.namespace, starterNamespace)
	case 1:
		return names[0], nil
	default:
		return "", fmt.Errorf("namespace %s has several pools; choose one with --pool: %s", c.namespace, strings.Join(names, ", "))
	}
}
