package e2b

import (
	"context"
	"strings"
	"sync"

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
	informer cache.SharedIndexInformer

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

func newClaimWatch(config *rest.Config) (*claimWatch, error) {
	index := func(value func(*extensions.SandboxClaim) string) cache.IndexFunc {
		return func(object any) ([]string, error) {
			return []string{value(object.(*extensions.SandboxClaim))}, nil
		}
	}
	watch, err := informer.New(config, extensions.GroupVersion.WithResource("sandboxclaims"), &extensions.SandboxClaim{}, api.LabelKey, cache.Indexers{
		byID:  index(idOf),
		byKey: index(func(claim *extensions.SandboxClaim) string { return claim.Namespace + "/" + claim.Labels[api.LabelKey] }),
	})
	if err != nil {
		return nil, err
	}
	w := &claimWatch{informer: watch, waiters: map[string]map[*waiter]bool{}, creating: map[string]map[string]int{}}
	_, err = watch.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { w.announce(object, false) },
		UpdateFunc: func(_, object any) { w.announce(object, false) },
		DeleteFunc: func(object any) { w.announce(object, true) },
	})
	return w, err
}

func (w *claimWatch) announce(object any, deleted bool) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for waiting := range w.waiters[idOf(object.(*extensions.SandboxClaim))] {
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
	for _, claim := range informer.Indexed[*extensions.SandboxClaim](w.informer, byID, id) {
		return claim
	}
	return nil
}

// await shows observe a claim, and each change to it, until observe is done or fails.
func (w *claimWatch) await(ctx context.Context, claim *extensions.SandboxClaim, observe func(*extensions.SandboxClaim) (bool, error)) (*extensions.SandboxClaim, error) {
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

// reserve makes room, under a key's limit, for a claim that is about to be created. A claim of that name which exists
// already needs none. The room must be released once the watch has shown the claim, or it has not been created.
func (w *claimWatch) reserve(namespace, key, name string, limit int) (release func(), ok bool) {
	key = namespace + "/" + key
	w.mu.Lock()
	defer w.mu.Unlock()
	names := map[string]bool{}
	for _, claim := range informer.Indexed[*extensions.SandboxClaim](w.informer, byKey, key) {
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
