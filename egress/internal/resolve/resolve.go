// Package resolve looks up allowed names, and keeps only the addresses that the policy accepts.
package resolve

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
)

const (
	// TTL is how long an answer is kept here, and how long callers may keep it.
	TTL       = 5 * time.Second
	cacheSize = 4096
	timeout   = 8 * time.Second
)

// The ways in which a lookup fails. The resolver's own errors name its address, which a sandbox need not learn.
var (
	ErrNotFound = errors.New("the name has no address")
	ErrFailed   = errors.New("the cluster's DNS gave no answer")
)

// LookupFunc is the shape of net.Resolver's LookupNetIP.
type LookupFunc func(ctx context.Context, network, host string) ([]netip.Addr, error)

// Resolver is shared by all sandboxes. It caches unfiltered addresses, and applies the caller's policy on each lookup.
type Resolver struct {
	lookup LookupFunc
	recent *cache.LRUExpireCache
}

// New returns a Resolver that asks lookup.
func New(lookup LookupFunc) *Resolver {
	return &Resolver{lookup: lookup, recent: cache.NewLRUExpireCache(cacheSize)}
}

// Addresses returns at least one address of a target, or an error: an *allow.Denial if the policy accepts none of them.
func (r *Resolver) Addresses(ctx context.Context, policy *allow.Policy, target allow.Target, port uint16) ([]netip.Addr, error) {
	if target.Address.IsValid() {
		return []netip.Addr{target.Address}, nil
	}
	all, err := r.all(ctx, target.Name)
	if err != nil {
		return nil, err
	}
	var accepted []netip.Addr
	err = ErrNotFound
	for _, address := range all {
		if denial := policy.Resolved(target, address, port); denial != nil {
			err = denial
		} else {
			accepted = append(accepted, address.Unmap())
		}
	}
	if len(accepted) == 0 {
		return nil, err
	}
	return accepted, nil
}

func (r *Resolver) all(ctx context.Context, name string) ([]netip.Addr, error) {
	if kept, found := r.recent.Get(name); found {
		return kept.([]netip.Addr), nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The trailing dot stops the lookup from using egress's own search list.
	addresses, err := r.lookup(ctx, "ip", name+".")
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, ErrFailed
	}
	r.recent.Add(name, addresses, TTL)
	return addresses, nil
}
