// Package find turns a sandbox's name into its pod's address, from cluster state alone.
package find

import (
	"context"
	"net/netip"
	"time"

	"golang.org/x/sync/singleflight"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/informer"
	"github.com/paddock-sandbox/paddock/router/internal/memo"
)

// Query asks for a sandbox's address.
type Query struct {
	Namespace, Name string
	// UID, unless empty, must be the Sandbox's.
	UID string
	// ClaimUID, unless empty, must be that of the Sandbox's claim.
	ClaimUID string
	// KnownLoss, unless nil, is the time of the latest loss of memory or files that the caller knows of. If the sandbox
	// has had a later loss, the query is refused.
	KnownLoss *time.Time
	// ClaimedOnly is set for a caller who may reach only claimed sandboxes, and must not learn whether others exist.
	ClaimedOnly bool
	// OnlyUID, unless empty, is the one Sandbox that the caller may reach.
	OnlyUID string
}

// Endpoint is a sandbox's pod, ready for requests, or a sandbox that will have one once it is awake.
type Endpoint struct {
	// Name is the Sandbox's own, even if it was found by an alias.
	Name, SandboxUID string
	// Title is the sandbox's name in messages: its claim's name, if it has a claim.
	Title string
	// PodUID and IP are unset while the sandbox has no pod that can take requests. The router then holds the request.
	PodUID string
	IP     netip.Addr
	// GuestPort is where the pod's guest listens, if it has a port of its own.
	GuestPort uint16
	Status    Status
}

// Finder looks sandboxes up in its informers' caches. Before it refuses a query, it checks with the API server.
type Finder struct {
	watched *watches
	live    *live
	flights singleflight.Group
	reads   *memo.Limiter // by namespace
	// claims caches the results of checkClaim.
	claims *memo.Cache[struct{}]
}

// New makes a Finder. It watches nothing until Start.
func New(config *rest.Config, core corev1client.CoreV1Interface) (*Finder, error) {
	sandboxes, err := informer.Client(config, agents.GroupVersion)
	if err != nil {
		return nil, err
	}
	watched := newWatches(core.RESTClient(), sandboxes)
	return &Finder{
		watched: watched, live: &live{core, sandboxes, watched},
		reads: memo.NewLimiter(200, 1000), claims: memo.NewLastingCache[struct{}](8192, memo.Grace),
	}, nil
}

// Start returns once the watches have caught up. They run until ctx ends.
func (f *Finder) Start(ctx context.Context) error {
	return informer.Start(ctx, f.watched.sandboxes, f.watched.sandboxPods, f.watched.namespaces)
}

// NamespaceLabels returns nil for a namespace that does not exist.
func (f *Finder) NamespaceLabels(name string) map[string]string {
	if namespace := f.watched.namespaces.Get(name); namespace != nil {
		return namespace.Labels
	}
	return nil
}

// LikelyClaimed reports whether the cache shows the sandbox as claimed. The cache may be out of date.
func (f *Finder) LikelyClaimed(ctx context.Context, namespace, name string) bool {
	s, _ := f.watched.sandbox(ctx, namespace, name)
	return s != nil && s.claim != ""
}

// Find returns the sandbox's endpoint, or says why it has none.
func (f *Finder) Find(ctx context.Context, q Query) (Endpoint, error) {
	if v, err := look(ctx, f.watched, q.Namespace, q.Name); err == nil {
		if endpoint, err := v.endpoint(q); err == nil {
			return endpoint, nil
		}
	}
	// The cache may be behind a change that the caller already knows of, so ask the API server before refusing.
	asked := time.Now()
	for {
		read, err := f.readLive(ctx, q.Namespace, q.Name)
		if err != nil {
			return Endpoint{}, err
		}
		// Reads are shared between callers. One that began before this call may have missed the change too, so read
		// again.
		if endpoint, err := read.endpoint(q); err == nil || !read.began.Before(asked) {
			return endpoint, err
		}
	}
}

// Live is like Find but skips the cache. Use it when the cached endpoint has just turned out to be wrong.
func (f *Finder) Live(ctx context.Context, q Query) (Endpoint, error) {
	read, err := f.readFromNow(ctx, q)
	if err != nil {
		return Endpoint{}, err
	}
	return read.endpoint(q)
}

// Identity names one Sandbox object, whether or not it is running.
type Identity struct {
	Name, UID string
	sandbox   *sandbox
}

// Identify returns the Sandbox that a name leads to, running or not. It asks the API server, because the cache may
// still hold an earlier Sandbox of that name.
func (f *Finder) Identify(ctx context.Context, q Query) (Identity, error) {
	read, err := f.readFromNow(ctx, q)
	if err == nil {
		err = read.check(q)
	}
	if err != nil {
		return Identity{}, err
	}
	return Identity{read.actual.Name, string(read.actual.UID), read.actual}, nil
}

// readFromNow returns a read from the API server that began after this call did.
func (f *Finder) readFromNow(ctx context.Context, q Query) (liveRead, error) {
	for asked := time.Now(); ; {
		if read, err := f.readLive(ctx, q.Namespace, q.Name); err != nil || !read.began.Before(asked) {
			return read, err
		}
	}
}

type liveRead struct {
	view
	began time.Time
}

// readLive reads a sandbox from the API server. Concurrent callers share one read, and each namespace is rate limited.
func (f *Finder) readLive(ctx context.Context, namespace, name string) (liveRead, error) {
	flight := f.flights.DoChan(namespace+"/"+name, func() (any, error) {
		if !f.reads.Allow(namespace) {
			return liveRead{}, routerwire.Errorf(routerwire.CodeTooManyRequests,
				"too many requests for sandboxes that are missing or not ready; try again in a second")
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), memo.LoadTimeout)
		defer cancel()
		began := time.Now()
		v, err := look(ctx, f.live, namespace, name)
		return liveRead{v, began}, err
	})
	select {
	case result := <-flight:
		return result.Val.(liveRead), result.Err
	case <-ctx.Done():
		return liveRead{}, ctx.Err()
	}
}
