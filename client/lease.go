package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

// NoLease, as a Lease, lets a sandbox outlive the program that claimed it.
const NoLease time.Duration = -1

const (
	defaultLease, shortestLease = 10 * time.Minute, 3 * time.Second
	liftTimeout                 = 5 * time.Second
	// clockCheck is how soon a lease is renewed after the machine wakes from sleep.
	clockCheck = 5 * time.Second
)

// leases keeps moving api.AnnotationLeaseUntil ahead on the claims that this client holds.
type leases struct {
	// skew is how far the API server's clock is ahead of ours, in nanoseconds. The controller goes by the cluster's.
	skew atomic.Int64
	// allowed says, by namespace, whether we may patch claims, which renewing and lifting a lease both take.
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

// fromNow goes by the cluster's clock.
func (l *leases) fromNow(length time.Duration) time.Time {
	return time.Now().Add(time.Duration(l.skew.Load()) + length)
}

func (l *leases) annotation(length time.Duration) string {
	return l.fromNow(length).UTC().Format(time.RFC3339)
}

// chooseLease turns the Lease that was asked for into the one that a new claim gets, which may be NoLease.
func (c *Client) chooseLease(ctx context.Context, namespace string, asked, ttl time.Duration) (time.Duration, error) {
	if ttl > 0 {
		_, _ = c.mayPatchClaims(ctx, namespace) // A TTL needs only the response's Date header, for the clock skew.
		return NoLease, nil
	}
	if asked == NoLease {
		return NoLease, nil
	}
	switch allowed, err := c.mayPatchClaims(ctx, namespace); {
	case err != nil:
		return 0, fmt.Errorf("check that the lease can be renewed (try again, or ask for NoLease): %w", err)
	case allowed:
		return cmp.Or(asked, defaultLease), nil
	case asked == 0:
		return NoLease, nil // Close could not lift a lease, so a sandbox that was meant to stay would be deleted.
	default:
		c.leases.allowed.Delete(namespace) // The next attempt may follow a grant.
		return 0, fmt.Errorf("a Lease takes patch on sandboxclaims in namespace %s; get that right, or use a TTL or NoLease", namespace)
	}
}

// mayPatchClaims asks once for each namespace.
func (c *Client) mayPatchClaims(ctx context.Context, namespace string) (bool, error) {
	if allowed, asked := c.leases.allowed.Load(namespace); asked {
		return allowed.(bool), nil
	}
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: "patch", Group: extensions.GroupVersion.Group, Resource: c.claims.plural,
	}
	if err := retry(ctx, mayHaveSucceeded, func() error { return c.reviews.create(ctx, review) }); err != nil {
		return false, err
	}
	c.leases.allowed.Store(namespace, review.Status.Allowed)
	return review.Status.Allowed, nil
}

// createClaim takes a length from chooseLease. It starts renewing as soon as there is a claim,
// because a cold start can take longer than a lease. Release stops that.
func (c *Client) createClaim(ctx context.Context, claim *extensions.SandboxClaim, length, ttl time.Duration) error {
	if ttl > 0 {
		end := metav1.NewTime(c.leases.fromNow(ttl))
		claim.Spec.Lifecycle = &extensions.Lifecycle{ShutdownTime: &end, ShutdownPolicy: extensions.ShutdownDelete}
	}
	send := func() error { return c.claims.create(ctx, claim) }
	if length == NoLease {
		return c.identity.create(ctx, &claim.ObjectMeta, send)
	}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, api.AnnotationLeaseUntil, c.leases.annotation(length))
	if err := c.identity.create(ctx, &claim.ObjectMeta, send); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	held := &lease{types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}, claim.UID, stop, make(chan struct{})}
	c.leases.held.Store(held.uid, held)
	go c.renew(ctx, held, length)
	return nil
}

// renew gives up only once the claim has gone. A lease that has run out can still be renewed.
func (c *Client) renew(ctx context.Context, held *lease, length time.Duration) {
	defer close(held.done)
	for pause := length / 3; sleepByWallClock(ctx, pause); {
		attempt, cancel := context.WithTimeout(ctx, length/3)
		err := c.setLease(attempt, held, new(c.leases.annotation(length)))
		cancel()
		if pause = length / 3; isGone(err) {
			c.leases.held.Delete(held.uid)
			return
		} else if err != nil {
			pause /= 10
		}
	}
}

// sleepByWallClock counts the time that a laptop is closed, which timers do not. It returns false if ctx ends first.
func sleepByWallClock(ctx context.Context, pause time.Duration) bool {
	end := time.Now().Add(pause)
	// Round(0) drops the monotonic reading. The monotonic one still counts, in case the wall clock is set back.
	for left := pause; left > 0; left = min(time.Until(end), time.Until(end.Round(0))) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(left, clockCheck)):
		}
	}
	return true
}

// setLease lifts the lease if until is nil.
func (c *Client) setLease(ctx context.Context, held *lease, until *string) error {
	patch := annotationPatch(held.uid, api.AnnotationLeaseUntil, until)
	return c.claims.patch(ctx, held.claim.Namespace, held.claim.Name, patch)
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
			group.Go(func() { _ = c.setLease(ctx, held, nil) }) // If this fails, the lease runs out, as after a crash.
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
