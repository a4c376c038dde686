// Package kubeapi is the controller's view of the cluster: a cache of our own
// objects, and the bookkeeping that keeps a lagging cache from doing harm.
package kubeapi

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// versionTTL is how long the client remembers that an object has a newer version than the cache. Forgetting early is
// safe, since every write is conditional; it only costs a conflict.
const versionTTL = 2 * time.Minute

// deleted is stored in place of a resourceVersion for a deleted object. It counts as newer than any version.
const deleted = ""

// Client reads from the cache and writes to the API server.
type Client struct {
	client.Client
	// Live reads from the API server.
	Live client.Reader

	newest          *cache.Expiring // UID to the newest resourceVersion seen outside the cache
	caughtUp        chan struct{}
	sandboxes, pods toolscache.Indexer
}

// New sets up the cache's indexes and the catch-up that follows an election.
func New(ctx context.Context, mgr manager.Manager) (*Client, error) {
	c := &Client{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), newest: cache.NewExpiring(), caughtUp: make(chan struct{})}
	if err := c.addIndexes(ctx, mgr.GetCache()); err != nil {
		return nil, err
	}
	return c, mgr.Add(manager.RunnableFunc(c.catchUp))
}

// Saw records the version of an object that came from the API server, so that Stale can recognize older cached copies.
func (c *Client) Saw(object client.Object) {
	if !c.Stale(object) {
		c.newest.Set(object.GetUID(), object.GetResourceVersion(), versionTTL)
	}
}

// SawDeleted notes that an object is gone.
func (c *Client) SawDeleted(object client.Object) { c.newest.Set(object.GetUID(), deleted, versionTTL) }

// Stale reports whether the cache is known to be behind on an object. The newer version triggers another reconcile when
// it arrives, so the caller can stop.
func (c *Client) Stale(cached client.Object) bool {
	newest, known := c.newest.Get(cached.GetUID())
	return known && (newest == deleted || older(cached.GetResourceVersion(), newest.(string)))
}

// SaveStatus writes an object's status if the object has not changed since it was read.
func (c *Client) SaveStatus(ctx context.Context, object client.Object) error {
	err := c.Status().Update(ctx, object)
	if err == nil {
		c.Saw(object)
	}
	return err
}

// Save writes a whole object if it has not changed since it was read. It costs the API server less than a patch.
func (c *Client) Save(ctx context.Context, object client.Object) error {
	err := c.Update(ctx, object)
	if err == nil {
		c.Saw(object)
	}
	return err
}

// Edit applies change to an object and patches it, if it has not changed since it was read.
func (c *Client) Edit(ctx context.Context, object client.Object, change func()) error {
	before := object.DeepCopyObject().(client.Object)
	change()
	err := c.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if err == nil {
		c.Saw(object)
	}
	return err
}

// Remove deletes this very object, never a later one of the same name.
func (c *Client) Remove(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(c.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
}

// RemovePod deletes a pod with a grace period of at most grace seconds, shortening an earlier one if necessary. It uses
// at least one second, because zero is a force delete, which would let a new pod start while the old one still runs.
func (c *Client) RemovePod(ctx context.Context, pod *corev1.Pod, grace int64) error {
	grace = max(grace, 1)
	if pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds <= grace {
		return nil
	}
	return client.IgnoreNotFound(c.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}, client.GracePeriodSeconds(grace)))
}

// RemoveUnchanged deletes an object only if it has not changed since it was read.
func (c *Client) RemoveUnchanged(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	unchanged := client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
	return client.IgnoreNotFound(c.Delete(ctx, object, append(options, unchanged)...))
}

func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
