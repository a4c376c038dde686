package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api/extensions"
)

// NoLease, as a Lease, lets a sandbox outlive the program that claimed it.
const NoLease time.Duration = -1

const (
	defaultLease, shortestLease = 10 * time.Minute, 3 * time.Second
	liftTimeout                 = 5 * time.Second
)

// leases keeps moving the shutdownTime of the claims that this client holds.
type leases struct {
	// skew is how far the API server's clock is ahead of ours, in nanoseconds. The controller goes by the cluster's.
	skew atomic.Int64
	// allowed says, by namespace, whether we may renew. A lease that we could not would end a sandbox in use.
	allowed sync.Map
	held    sync.Map // a claim's UID to its *lease
}

type lease struct {
	claim types.NamespacedName
	uid   types.UID
	stop  context.CancelFunc
	done  chan struct{}
}

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (l *leases) readClock(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err == nil {
			if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
				l.skew.Store(int64(time.Until(date.Add(time.Second)))) // The header is rounded down.
			}
		}
		return resp, err
	})
}

func (l *leases) endIn(length time.Duration) *extensions.Lifecycle {
	end := time.Now().Add(time.Duration(l.skew.Load()) + length)
	return &extensions.Lifecycle{ShutdownTime: new(metav1.NewTime(end)), ShutdownPolicy: extensions.ShutdownDelete}
}

// mayRenew asks once for each namespace.
func (c *Client) mayRenew(ctx context.Context, namespace string) bool {
	if allowed, asked := c.leases.allowed.Load(namespace); asked {
		return allowed.(bool)
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: "patch", Group: extensions.GroupVersion.Group, Resource: c.claims.plural,
	}}}
	if retry(ctx, mayHaveSucceeded, func() error { return c.reviews.create(ctx, review) }) != nil {
		return false
	}
	c.leases.allowed.Store(namespace, review.Status.Allowed)
	return review.Status.Allowed
}

// createClaim starts renewing as soon as there is a claim: a cold start can take longer than a lease. Release stops that.
func (c *Client) createClaim(ctx context.Context, claim *extensions.SandboxClaim, length, ttl time.Duration) error {
	if length == 0 {
		length = defaultLease
	}
	// Asking also sets the clock.
	leased := (ttl > 0 || length > 0) && c.mayRenew(ctx, claim.Namespace) && ttl == 0
	if leased {
		claim.Spec.Lifecycle = c.leases.endIn(length)
	} else if ttl > 0 {
		claim.Spec.Lifecycle = c.leases.endIn(ttl)
	}
	if err := c.claims.create(ctx, claim); err != nil || !leased {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	held := &lease{types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}, claim.UID, stop, make(chan struct{})}
	c.leases.held.Store(held.uid, held)
	go c.renew(ctx, held, length)
	return nil
}

func (c *Client) renew(ctx context.Context, held *lease, length time.Duration) {
	defer close(held.done)
	for pause := length / 3; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		attempt, cancel := context.WithTimeout(ctx, length/3)
		err := c.setLifecycle(attempt, held, c.leases.endIn(length))
		cancel()
		if pause = length / 3; apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err) {
			c.leases.held.Delete(held.uid)
			return
		} else if err != nil {
			pause /= 10
		}
	}
}

// setLifecycle names the UID, so that it fails on a later claim of the same name.
func (c *Client) setLifecycle(ctx context.Context, held *lease, lifecycle *extensions.Lifecycle) error {
	text, err := json.Marshal(lifecycle)
	if err != nil {
		return err
	}
	return c.claims.patch(ctx, held.claim.Namespace, held.claim.Name, `{"metadata":{"uid":"`+string(held.uid)+`"},"spec":{"lifecycle":`+string(text)+`}}`)
}

// drop returns the claim's lease, if any, once it is no longer being renewed.
func (l *leases) drop(uid types.UID) *lease {
	found, ok := l.held.LoadAndDelete(uid)
	if !ok {
		return nil
	}
	held := found.(*lease)
	held.stop()
	<-held.done
	return held
}

// liftLeases leaves the sandboxes that have not been released to stay.
func (c *Client) liftLeases() {
	ctx, cancel := context.WithTimeout(context.Background(), liftTimeout)
	defer cancel()
	var group sync.WaitGroup
	for uid := range c.leases.held.Range {
		if held := c.leases.drop(uid.(types.UID)); held != nil {
			group.Go(func() { _ = c.setLifecycle(ctx, held, nil) }) // Otherwise it expires, as after a crash.
		}
	}
	group.Wait()
}

func checkLease(length time.Duration) error {
	if length != 0 && length != NoLease && length < shortestLease {
		return fmt.Errorf("a Lease must be at least %s, or NoLease", shortestLease)
	}
	return nil
}
