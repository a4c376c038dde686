// Package keys knows which API keys are valid, and how much each may do.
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

// Ring answers from a watch, so a check costs the API server nothing and a revocation takes effect at once.
type Ring struct {
	// Informer must be running.
	Informer cache.SharedIndexInformer

	mu       sync.Mutex // makes "get or add" on limiters one step
	limiters *lru.Cache
}

// New returns a Ring whose informer has yet to be run.
func New(config *rest.Config) (*Ring, error) {
	watch, err := informer.New(config, v1alpha1.GroupVersion.WithResource("sandboxkeys"), &v1alpha1.SandboxKey{}, "", cache.Indexers{
		cache.NamespaceIndex: cache.MetaNamespaceIndexFunc,
		byIndex: func(object any) ([]string, error) {
			key := object.(*v1alpha1.SandboxKey)
			return []string{apikey.Index(key.Namespace, key.Spec.Hash)}, nil
		},
	})
	return &Ring{Informer: watch, limiters: lru.New(maxLimiters)}, err
}

// Find returns the SandboxKey of a key, which may have expired, or nil.
func (r *Ring) Find(secret string) *v1alpha1.SandboxKey {
	var found *v1alpha1.SandboxKey
	for _, key := range informer.Indexed[*v1alpha1.SandboxKey](r.Informer, byIndex, apikey.IndexOf(secret)) {
		if found == nil || key.Name < found.Name { // Every replica must choose the same one of two copies.
			found = key
		}
	}
	return found
}

// Named returns a SandboxKey that has not expired, or nil.
func (r *Ring) Named(namespace, name string) *v1alpha1.SandboxKey {
	object, _, _ := r.Informer.GetStore().GetByKey(namespace + "/" + name)
	if key, _ := object.(*v1alpha1.SandboxKey); key != nil && !key.Expired() {
		return key
	}
	return nil
}

// In returns a namespace's SandboxKeys, expired ones too.
func (r *Ring) In(namespace string) []*v1alpha1.SandboxKey {
	return informer.Indexed[*v1alpha1.SandboxKey](r.Informer, cache.NamespaceIndex, namespace)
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
