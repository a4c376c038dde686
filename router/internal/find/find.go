// Package find turns a sandbox's name into its pod's address, from cluster state alone.
package find

import (
	"context"
	"net/netip"
	"time"

	"golang.org/x/sync/singleflight"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/memo"
)

// Query asks for a sandbox's address.
type Query struct {
	Namespace, Name string
	// UID, unless empty, must be the Sandbox's.
	UID string
	// ClaimUID, unless empty, must be that of the Sandbox's claim.
	ClaimUID string
	// KnownLoss, unless nil, is the time of the latest loss that the caller knows of. A later one is a refusal.
	KnownLoss *time.Time
	// ClaimedOnly is for callers who may reach, and know of, nothing else.
	ClaimedOnly bool
	// OnlyUID, unless empty, is the one Sandbox that the caller may reach.
	OnlyUID string
}

// Endpoint is a sandbox's pod, ready for requests, or a sandbox that will have one once it is awake.
type Endpoint struct {
	// Name is the Sandbox's own, even if it was found by an alias.
	Name, SandboxUID string
	// Title is what messages call it: its claim's name, if it has a claim.
	Title string
	// PodUID and IP are unset while requests are to be held.
	PodUID string
	IP     netip.Addr
	// GuestPort is where the pod's guest listens, if it has a port of its own.
	GuestPort uint16
	Status    Status
}

// Finder answers from watches, and checks with the API server before it says no.
type Finder struct {
	watched *watches
	live    *live
	flights singleflight.Group
	reads   *memo.Limiter // by namespace
	// claims remembers which claims have been seen in which namespace.
	claims *memo.Cache[struct{}]
}

// New makes a Finder. It watches nothing until Start.
func New(config *rest.Config, core corev1client.CoreV1Interface) (*Finder, error) {
	scheme := runtime.NewScheme()
	if err := agents.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &agents.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	sandboxes, err := rest.RESTClientFor(config)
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
func (f *Finder) Start(ctx context.Context) error { return f.watched.start(ctx) }

// NamespaceLabels returns nil for a namespace that does not exist.
func (f *Finder) NamespaceLabels(name string) map[string]string {
	if namespace, ok, _ := f.watched.namespaces.GetStore().GetByKey(name); ok {
		return namespace.(*metav1.ObjectMeta).Labels
	}
	return nil
}

// LikelyClaimed is the watch's opinion, which may be out of date.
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
	// The caller may have heard of a change before the watch did.
	asked := time.Now()
	for {
		read, err := f.readLive(ctx, q.Namespace, q.Name)
		if err != nil {
			return Endpoint{}, err
		}
		// A shared read that began before the caller asked may have missed that change too.
		if endpoint, err := read.endpoint(q); err == nil || !read.began.Before(asked) {
			return endpoint, err
		}
	}
}

// Live is Find for a caller whom the watches have just misled.
func (f *Finder) Live(ctx context.Context, q Query) (Endpoint, error) {
	read, err := f.readFromNow(ctx, q)
	if err != nil {
		return Endpoint{}, err
	}
	return read.endpoint(q)
}

// Identity is one Sandbox.
type Identity struct {
	Name, UID string
	sandbox   *sandbox
}

// Identify returns the Sandbox that a name leads to, running
// or not. It reads live: the watch may still show an earlier one of that name.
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

// readFromNow passes over a shared read that began before the call.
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
