package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/paddock-sandbox/paddock/client"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/release"
)

var poolResource = extensions.GroupVersion.WithResource("sandboxwarmpools")

func (c *cluster) names(ctx context.Context, resource schema.GroupVersionResource, namespace string) (names []string, err error) {
	return c.namesWith(ctx, resource, namespace, "")
}

func (c *cluster) namesWith(ctx context.Context, resource schema.GroupVersionResource, namespace, selector string) (names []string, err error) {
	lister, err := metadata.NewForConfig(c.config)
	if err != nil {
		return nil, err
	}
	list, err := lister.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names, nil
}

const poolUsage = "warm pool to claim from (default: the namespace's only one)"

// claim claims a sandbox in the selected namespace. If opts names no pool, it uses the default pool.
func (c *cluster) claim(ctx context.Context, opts client.ClaimOptions) (_ *client.Sandbox, err error) {
	if opts.Namespace = c.namespace; opts.Pool == "" {
		if opts.Pool, err = c.defaultPool(ctx); err != nil {
			return nil, err
		}
	}
	if len(opts.Volumes) > 0 {
		notify(c.cmd, "starting cold, since a spare that runs already cannot be given a volume")
	}
	return c.client.Claim(ctx, opts)
}

// defaultPool is the pool to use when the user names none.
func (c *cluster) defaultPool(ctx context.Context) (string, error) {
	// Look first at the pools that `paddock template create` and builds did not make, so that adding a template does
	// not change the default.
	names, err := c.namesWith(ctx, poolResource, c.namespace, "!"+api.LabelManagedTemplate)
	if err == nil && len(names) == 0 {
		names, err = c.names(ctx, poolResource, c.namespace)
	}
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return release.StarterPool, nil // Guess the starter's pool. If it is missing, the claim's error says so.
	}
	if err != nil {
		return "", fmt.Errorf("list the pools in namespace %s: %w", c.namespace, err)
	}
	if slices.Contains(names, release.StarterPool) {
		// Ignore the pools that the chart adds for E2B's SDKs, so that the starter's pool stays the default.
		names = slices.DeleteFunc(names, func(name string) bool { return name == "base" || name == "code-interpreter" })
	}
	switch len(names) {
	case 0:
		return "", fmt.Errorf("namespace %s has no SandboxWarmPool; create one, or choose a namespace with -n (the chart's is %s); "+
			"`paddock template create -n %[1]s python --image python:3.13` makes one", c.namespace, release.StarterNamespace)
	case 1:
		return names[0], nil
	default:
		return "", fmt.Errorf("namespace %s has several pools; choose one with --pool: %s", c.namespace, strings.Join(names, ", "))
	}
}
