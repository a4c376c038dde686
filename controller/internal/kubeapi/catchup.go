package kubeapi

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/paddock-sandbox/paddock/api/agents"
)

// CaughtUp blocks until the cache shows everything the previous leader did to Sandboxes.
// Before that, a claim could be given a second sandbox and a pool filled twice.
func (c *Client) CaughtUp(ctx context.Context) error {
	select {
	case <-c.caughtUp:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) catchUp(ctx context.Context) error {
	// Each round waits twice as long as the last, so that even a cache with a long lag catches up.
	for round := time.Second; ctx.Err() == nil; round = min(2*round, time.Minute) {
		live := &metav1.PartialObjectMetadataList{}
		live.SetGroupVersionKind(agents.GroupVersion.WithKind("SandboxList"))
		if err := c.Live.List(ctx, live); err != nil {
			log.FromContext(ctx).Error(err, "Listing Sandboxes after election")
			time.Sleep(200 * time.Millisecond)
			continue
		}
		if c.awaitInCache(ctx, live.Items, round) {
			close(c.caughtUp)
			break
		}
	}
	return nil
}

func (c *Client) awaitInCache(ctx context.Context, pending []metav1.PartialObjectMetadata, patience time.Duration) bool {
	shown := func(live metav1.PartialObjectMetadata) bool {
		var cached agents.Sandbox
		err := c.Get(ctx, client.ObjectKeyFromObject(&live), &cached, client.UnsafeDisableDeepCopy)
		return err == nil && !older(cached.ResourceVersion, live.ResourceVersion)
	}
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		pending = slices.DeleteFunc(pending, shown)
		return len(pending) == 0, nil
	})
	// A Sandbox that was deleted meanwhile never shows up.
	return !slices.ContainsFunc(pending, func(live metav1.PartialObjectMetadata) bool {
		return !apierrors.IsNotFound(c.Live.Get(ctx, client.ObjectKeyFromObject(&live), &agents.Sandbox{}))
	})
}
