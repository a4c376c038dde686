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

// remember is how long a newer version is kept in mind. Forgetting early is
// safe, since every write is conditional; it only costs a conflict.
const remember = 2 * time.Minute

// deleted stands for a version newer than any.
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
	s := &Client{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), newest: cache.NewExpiring(), caughtUp: make(chan struct{})}
	if err := s.addIndexes(ctx, mgr.GetCache()); err != nil {
		return nil, err
	}
	return s, mgr.Add(manager.RunnableFunc(s.catchUp))
}

// Saw notes an object as the API server returned it.
func (s *Client) Saw(object client.Object) {
	if !s.Stale(object) {
		s.newest.Set(object.GetUID(), object.GetResourceVersion(), remember)
	}
}

// SawDeleted notes that an object is gone.
func (s *Client) SawDeleted(object client.Object) { s.newest.Set(object.GetUID(), deleted, remember) }

// Stale reports whether a newer version of a cached object is on its way. Its
// arrival triggers another pass, so this one can stop.
func (s *Client) Stale(cached client.Object) bool {
	newest, known := s.newest.Get(cached.GetUID())
	return known && (newest == deleted || older(cached.GetResourceVersion(), newest.(string)))
}

// SaveStatus writes an object's status if the object has not changed since it was read.
func (s *Client) SaveStatus(ctx context.Context, object client.Object) error {
	err := s.Status().Update(ctx, object)
	if err == nil {
		s.Saw(object)
	}
	return err
}

// Save writes a whole object if it has not changed since it was read. It costs the API server less than a patch.
func (s *Client) Save(ctx context.Context, object client.Object) error {
	err := s.Update(ctx, object)
	if err == nil {
		s.Saw(object)
	}
	return err
}

// Edit applies change to an object and patches it, if it has not changed since it was read.
func (s *Client) Edit(ctx context.Context, object client.Object, change func()) error {
	before := object.DeepCopyObject().(client.Object)
	change()
	err := s.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if err == nil {
		s.Saw(object)
	}
	return err
}

// Remove deletes this very object, never a later one of the same name.
func (s *Client) Remove(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(s.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
}

// RemovePod deletes a pod with at most this many seconds of grace, even if it had been given longer.
// It always leaves one: none at all would let a successor start before the pod is gone.
func (s *Client) RemovePod(ctx context.Context, pod *corev1.Pod, grace int64) error {
	grace = max(grace, 1)
	if pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds <= grace {
		return nil
	}
	return client.IgnoreNotFound(s.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}, client.GracePeriodSeconds(grace)))
}

// RemoveUnchanged deletes an object only if it has not changed since it was read.
func (s *Client) RemoveUnchanged(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	unchanged := client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
	return client.IgnoreNotFound(s.Delete(ctx, object, append(options, unchanged)...))
}

func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
