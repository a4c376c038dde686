// Package keys looks up API keys and enforces each key's rate limit.
package keys

import (
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/apikey"
	"github.com/paddock-sandbox/paddock/router/internal/informer"
)

const (
	byIndex = "index"
	// burstSeconds is how many seconds' worth of calls a key may make at once.
	burstSeconds = 10
	maxLimiters  = 10_000
)

// Ring looks keys up in an informer's cache, so a check costs the API server nothing and a revocation takes effect at
// once.
type Ring struct {
	// Informer must be running.
	Informer *informer.Informer[*v1alpha1.SandboxKey]

	mu       sync.Mutex // makes "get or add" on limiters one step
	limiters *lru.Cache
}

// New returns a Ring whose informer has yet to be run.
func New(config *rest.Config) (*Ring, error) {
	client, err := informer.Client(config, v1alpha1.GroupVersion)
	if err != nil {
		return nil, err
	}
	watch := informer.New(client, "sandboxkeys", &v1alpha1.SandboxKey{}, informer.Options[*v1alpha1.SandboxKey]{
		Indexers: cache.TypedIndexers[*v1alpha1.SandboxKey]{
			cache.NamespaceIndex: informer.ByNamespace[*v1alpha1.SandboxKey],
			byIndex: func(key *v1alpha1.SandboxKey) ([]string, error) {
				return []string{apikey.Index(key.Namespace, key.Spec.Hash)}, nil
			},
		},
	})
	return &Ring{Informer: watch, limiters: lru.New(maxLimiters)}, nil
}

// Find returns the SandboxKey that matches an API key's secret, or nil. The SandboxKey may have expired.
func (r *Ring) Find(secret string) *v1alpha1.SandboxKey {
	var found *v1alpha1.SandboxKey
	for _, key := range r.Informer.Indexed(byIndex, apikey.IndexOf(secret)) {
		// If two SandboxKeys have the same hash, every replica must choose the same one.
		if found == nil || key.Name < found.Name {
			found = key
		}
	}
	return found
}

// Named returns a SandboxKey that has not expired, or nil.
func (r *Ring) Named(namespace, name string) *v1alpha1.SandboxKey {
	if key := r.Informer.Get(namespace + "/" + name); key != nil && !key.Expired() {
		return key
	}
	return nil
}

// In returns a namespace's SandboxKeys, expired ones too.
func (r *Ring) In(namespace string) []*v1alpha1.SandboxKey {
	return r.Informer.Indexed(cache.NamespaceIndex, namespace)
}

// Allow reports whether a key may make a call now, and charges it if so.
func (r *Ring) Allow(key *v1alpha1.SandboxKey) bool {
	perSecond := int(key.Spec.RequestsPerSecond)
	r.mu.Lock()
	defer r.mu.Unlock()
	found, _ := r.limiters.Get(key.UID)
	limiter, _ := found.(*rate.Limiter)
	if limiter == nil || limiter.Limit() != rate.Limit(perSecond) {
		limiter = rate.NewLimiter(rate.Limit(perSecond), burstSeconds*perSecond)
		r.limiters.Add(key.UID, limiter)
	}
	return limiter.Allow()
}
