// Package crdwait lets a Paddock component wait for its CRDs, because on a first install it can start before the API
// server serves them.
package crdwait

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// patience is shorter than the time that the liveness probe allows, so that the cause is reported before the pod is
// killed.
const patience = 45 * time.Second

// Await returns once the API server serves all the kinds.
func Await(ctx context.Context, config *rest.Config, kinds ...schema.GroupVersionKind) error {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, kind := range kinds {
		var last error
		if wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(context.Context) (bool, error) {
			last = served(server, kind)
			return last == nil, nil
		}) != nil {
			return fmt.Errorf("the cluster does not serve %s (%s); install its CRD: %w", kind.Kind, kind.GroupVersion(), last)
		}
	}
	return nil
}

func served(server discovery.DiscoveryInterface, kind schema.GroupVersionKind) error {
	list, err := server.ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if err == nil && !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind }) {
		return fmt.Errorf("its group has %d other resources", len(list.APIResources))
	}
	return err
}
