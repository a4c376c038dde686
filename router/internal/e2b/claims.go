package e2b

import (
	"cmp"
	"context"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/router/internal/informer"
)

const byID, byKey = "id", "key"

// idOf gives a sandbox's ID. It is the claim's UID, which nobody can choose and no later sandbox can have.
func idOf(claim *extensions.SandboxClaim) string {
	return strings.ReplaceAll(string(claim.UID), "-", "")
}

// claimWatch follows the claims that keys have created. They are shared, so they must not be changed.
type claimWatch struct {
	informer *informer.Informer[*extensions.SandboxClaim]

	mu sync.Mutex
	// waiters are told of each change to the claim with an ID.
	waiters map[string]map[*waiter]bool
	// creating has the names of the claims, by key, that this replica is creating and may not have seen yet.
	creating map[string]map[string]int
}

type waiter struct {
	changed chan struct{}
	deleted bool
}

func newClaimWatch(client rest.Interface) (*claimWatch, error) {
	type claim = extensions.SandboxClaim
	w := &claimWatch{waiters: map[string]map[*waiter]bool{}, creating: map[string]map[string]int{}}
	w.informer = informer.New(client, "sandboxclaims", &claim{}, informer.Options[*claim]{
		Filter: func(o *metav1.ListOptions) { o.LabelSelector = api.LabelKey },
		Indexers: cache.TypedIndexers[*claim]{
			byID:  func(c *claim) ([]string, error) { return []string{idOf(c)}, nil },
			byKey: func(c *claim) ([]string, error) { return []string{c.Namespace + "/" + c.Labels[api.LabelKey]}, nil },
		},
	})
	return w, w.informer.OnChange(func(before, after *claim) { w.notifyWaiters(cmp.Or(after, before), after == nil) })
}

func (w *claimWatch) notifyWaiters(claim *extensions.SandboxClaim, deleted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for waiting := range w.waiters[idOf(claim)] {
		waiting.deleted = waiting.deleted || deleted
		select {
		case waiting.changed <- struct{}{}:
		default:
		}
	}
}

// get returns nil if the watch knows of no such claim in the namespace.
func (w *claimWatch) get(namespace, id string) *extensions.SandboxClaim {
	if claim := w.withID(id); claim != nil && claim.Namespace == namespace {
		return claim
	}
	return nil
}

// withID looks in every namespace, for a preview's host name, which has none.
func (w *claimWatch) withID(id string) *extensions.SandboxClaim {
	for _, claim := range w.informer.Indexed(byID, id) {
		return claim
	}
	return nil
}

// await calls observe with the claim, and again after each change to it, until observe returns true or an error.
func (w *claimWatch) await(
	ctx context.Context, claim *extensions.SandboxClaim, observe func(*extensions.SandboxClaim) (bool, error),
) (*extensions.SandboxClaim, error) {
	id, waiting := idOf(claim), &waiter{changed: make(chan struct{}, 1)}
	w.mu.Lock()
	if w.waiters[id] == nil {
		w.waiters[id] = map[*waiter]bool{}
	}
	w.waiters[id][waiting] = true
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.waiters[id], waiting); len(w.waiters[id]) == 0 {
			delete(w.waiters, id)
		}
	}()
	for {
		if now := w.get(claim.Namespace, id); now != nil && !older(now, claim) {
			claim = now
		}
		w.mu.Lock()
		deleted := waiting.deleted
		w.mu.Unlock()
		if deleted || claim.DeletionTimestamp != nil {
			return claim, errNotFound
		}
		if done, err := observe(claim); done || err != nil {
			return claim, err
		}
		select {
		case <-waiting.changed:
		case <-ctx.Done():
			return claim, ctx.Err()
		}
	}
}

func older(a, b *extensions.SandboxClaim) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order < 0
}

// reserve counts a claim that is about to be created against its key's limit, unless a claim of that name is counted
// already. Call release once the cache shows the claim, or once creating it has failed.
func (w *claimWatch) reserve(namespace, key, name string, limit int) (release func(), ok bool) {
	key = namespace + "/" + key
	w.mu.Lock()
	defer w.mu.Unlock()
	names := map[string]bool{}
	for _, claim := range w.informer.Indexed(byKey, key) {
		if claim.DeletionTimestamp == nil {
			names[claim.Name] = true
		}
	}
	for pending := range w.creating[key] {
		names[pending] = true
	}
	if !names[name] && len(names) >= limit {
		return nil, false
	}
	if w.creating[key] == nil {
		w.creating[key] = map[string]int{}
	}
	w.creating[key][name]++
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.creating[key][name]--; w.creating[key][name] == 0 {
			delete(w.creating[key], name)
		}
		if len(w.creating[key]) == 0 {
			delete(w.creating, key)
		}
	}, true
}
