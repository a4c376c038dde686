package wake

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/find"
	"github.com/paddock-sandbox/paddock/router/internal/forward"
)

// resendPause spaces out attempts on a pod that is still coming up.
const resendPause = 100 * time.Millisecond

// Visit tracks one request to a sandbox. Unless the visit is passive, the sandbox stays awake until Close.
type Visit struct {
	keeper  *Keeper
	sandbox *sandbox
	cancel  context.CancelCauseFunc
	// passive means that the request is never held, and never moves the active-until time.
	passive bool
	// holdLeft is how much longer the request may be held, out of maxHold.
	maxHold, holdLeft time.Duration

	// address is where the request is being sent, and endAttempt cancels that attempt. The keeper's mutex guards both.
	address    find.Address
	endAttempt context.CancelCauseFunc
}

// Open begins a visit that may be held for up to timeout. Its context also ends if the sandbox is quarantined.
func (k *Keeper) Open(
	ctx context.Context, namespace string, found find.Endpoint, timeout time.Duration, passive bool,
) (context.Context, *Visit) {
	ctx, cancel := context.WithCancelCause(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.sandboxes[found.SandboxUID]
	if s == nil {
		s = &sandbox{namespace: namespace, name: found.Name, uid: found.SandboxUID, open: map[*Visit]struct{}{}}
		k.sandboxes[s.uid] = s
	}
	timeout = min(timeout, k.maxHold)
	visit := &Visit{keeper: k, sandbox: s, cancel: cancel, passive: passive, maxHold: timeout, holdLeft: timeout}
	s.open[visit] = struct{}{}
	return ctx, visit
}

// Close ends the visit.
func (v *Visit) Close() {
	v.cancel(nil)
	v.keeper.mu.Lock()
	defer v.keeper.mu.Unlock()
	delete(v.sandbox.open, v)
	if !v.passive {
		v.sandbox.lastUsed = time.Now()
	}
}

// Deliver calls send once the sandbox is awake and sure to stay awake. found is the latest result of q. If the pod
// never took the request, and the sandbox has left that pod or is still waking, Deliver waits and sends again.
func (v *Visit) Deliver(
	ctx context.Context, q find.Query, found find.Endpoint, send func(context.Context, find.Endpoint) error,
) error {
	q.UID = found.SandboxUID
	for {
		tried, err := v.await(ctx, q, found)
		if err != nil {
			return err
		}
		began := time.Now()
		failure := v.attempt(ctx, tried, send)
		if !errors.As(failure, new(forward.UntakenError)) || ctx.Err() != nil {
			return failure
		}
		if tried.Status.Phase == api.PhaseWaking {
			time.Sleep(resendPause)
		}
		found, err = v.keeper.finder.Live(ctx, q)
		if err != nil && (hasCode(err, routerwire.CodeTooManyRequests) || !errors.As(err, new(*routerwire.Error))) {
			found, err = v.keeper.finder.Watched(ctx, q)
		}
		if err != nil {
			return err
		}
		stayed := found.PodUID == tried.PodUID && found.Status.Phase != api.PhaseWaking && tried.Status.Phase != api.PhaseWaking
		if v.holdLeft -= time.Since(began); stayed || v.holdLeft <= 0 {
			return failure
		}
	}
}

// attempt ends early if the pod leaves its address. A gVisor sandbox that is killed closes no connection,
// and TCP sends no keep-alive probes while it has unacknowledged data, which it retries for a quarter of an hour.
func (v *Visit) attempt(ctx context.Context, to find.Endpoint, send func(context.Context, find.Endpoint) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	v.keeper.mu.Lock()
	v.address, v.endAttempt = find.Address{PodUID: to.PodUID, IP: to.IP}, cancel
	v.keeper.mu.Unlock()
	return send(ctx, to)
}

// await holds the request until the sandbox can take it, and returns the endpoint to send it to.
func (v *Visit) await(ctx context.Context, q find.Query, found find.Endpoint) (find.Endpoint, error) {
	if v.passive {
		return found, refuseIfPodless(q, found)
	}
	if v.admits(found) {
		return found, nil
	}
	began, slept := time.Now(), found.PodUID == ""
	expired := time.NewTimer(v.holdLeft)
	defer expired.Stop()
	for {
		// Subscribe before reading the cache, so that no change is missed in between.
		changed := v.nextChange()
		now, err := v.keeper.finder.Watched(ctx, q)
		// The Sandbox and pod caches may lag behind each other, or behind the read that found the sandbox, so confirm
		// the error.
		if err != nil && !hasCode(err, routerwire.CodeNotReady) {
			now, err = v.keeper.finder.Find(ctx, q)
		}
		if err != nil && !hasCode(err, routerwire.CodeNotReady) && !hasCode(err, routerwire.CodeTooManyRequests) {
			return found, err
		}
		if err == nil && !older(now.Status.Version, found.Status.Version) {
			if found, slept = now, slept || now.PodUID == ""; v.admits(found) {
				break
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return found, context.Cause(ctx)
		case <-expired.C:
			return found, v.notAwake(q, found)
		}
	}
	v.holdLeft -= time.Since(began)
	if slept {
		v.keeper.Held.Observe(time.Since(began).Seconds())
	}
	return found, nil
}

// refuseIfPodless refuses a passive request in the cases where any other request would be held.
func refuseIfPodless(q find.Query, found find.Endpoint) error {
	switch {
	case found.PodUID != "":
		return nil
	case found.Status.Asleep():
		return routerwire.Errorf(routerwire.CodeAsleep,
			"sandbox %s in namespace %s is asleep, and a passive request does not wake it", found.Title, q.Namespace)
	default:
		return routerwire.Errorf(routerwire.CodeNotReady,
			"sandbox %s in namespace %s is between pods, and a passive request does not wait", found.Title, q.Namespace)
	}
}

// admits reports whether a request may go to the endpoint now. If not, it starts the write that wakes the sandbox or
// keeps it awake, if one is needed.
func (v *Visit) admits(found find.Endpoint) bool {
	status, now := found.Status, time.Now()
	// Keep half of the idle timeout as a margin for clock skew and for the next renewal.
	safe := func(until time.Time) bool { return now.Before(until.Add(status.IdleTimeout / 2)) }
	// Trust our own write only once the cache shows it, because the controller may have decided on sleep before it
	// landed.
	if found.PodUID != "" && (status.IdleTimeout == 0 || safe(status.ActiveUntil)) {
		return true
	}
	k, s := v.keeper, v.sandbox
	k.mu.Lock()
	defer k.mu.Unlock()
	if (found.PodUID != "" && !safe(s.until)) || (status.Asleep() && now.After(s.activeUntil(status))) {
		k.renew(s, status, now)
	}
	return found.PodUID != "" && s.writesFail(now)
}

func (v *Visit) nextChange() <-chan struct{} {
	v.keeper.mu.Lock()
	defer v.keeper.mu.Unlock()
	return v.sandbox.nextChange()
}

func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

func (v *Visit) notAwake(q find.Query, found find.Endpoint) error {
	v.keeper.mu.Lock()
	writesFail := v.sandbox.writesFail(time.Now())
	v.keeper.mu.Unlock()
	var cause string
	switch status := found.Status; {
	case status.Stuck != "":
		cause = "it is stuck (" + status.Stuck + "); `paddock why " + found.Title + " -n " + q.Namespace + "` has the fix"
	case status.Asleep() && writesFail:
		cause = "waking it takes the Kubernetes API, which gives the router no answer"
	case status.Phase == api.PhaseMoving:
		cause = "it is still moving to a new pod, so try again"
	case status.Phase == api.PhaseFallingAsleep:
		cause = "it is still being saved, so try again"
	case status.Phase == api.PhaseWaking:
		cause = "it is still waking, so try again"
	default:
		cause = "check that Paddock's controller is running, with `paddock doctor`"
	}
	return routerwire.Errorf(routerwire.CodeWakeTimeout,
		"sandbox %s in namespace %s did not wake within %s: %s", found.Title, q.Namespace, v.maxHold, cause)
}
