package wake

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/paddock-sandbox/paddock/internal/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/find"
)

// Visit is one request's stay with a sandbox, which does not fall asleep until Close.
type Visit struct {
	keeper  *Keeper
	sandbox *sandbox
	cancel  context.CancelCauseFunc
}

// Open begins a visit. Its context also ends if the sandbox is saved for a suspension.
func (k *Keeper) Open(ctx context.Context, namespace string, found find.Endpoint) (context.Context, *Visit) {
	ctx, cancel := context.WithCancelCause(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.sandboxes[found.SandboxUID]
	if s == nil {
		s = &sandbox{namespace: namespace, name: found.Name, uid: found.SandboxUID, open: map[*Visit]struct{}{}}
		k.sandboxes[s.uid] = s
	}
	visit := &Visit{k, s, cancel}
	s.open[visit] = struct{}{}
	return ctx, visit
}

// Close ends the visit.
func (v *Visit) Close() {
	v.cancel(nil)
	v.keeper.mu.Lock()
	defer v.keeper.mu.Unlock()
	delete(v.sandbox.open, v)
	v.sandbox.lastUsed = time.Now()
}

// Await returns the sandbox's pod once it is awake and sure to stay so. found is what q last gave.
func (v *Visit) Await(ctx context.Context, q find.Query, found find.Endpoint, timeout time.Duration) (find.Endpoint, error) {
	if v.admits(found) {
		return found, nil
	}
	began, slept := time.Now(), found.PodUID == ""
	timeout = min(timeout, v.keeper.maxHold)
	expired := time.NewTimer(timeout)
	defer expired.Stop()
	q.UID = found.SandboxUID
	for {
		news := v.news() // Before the look, so that nothing falls between the two.
		now, err := v.keeper.finder.Watched(ctx, q)
		// The watches may be behind each other, or behind the read that found the sandbox.
		if err != nil && !hasCode(err, routerwire.CodeNotReady) {
			now, err = v.keeper.finder.Find(ctx, q)
		}
		if err != nil && !hasCode(err, routerwire.CodeNotReady) && !hasCode(err, routerwire.CodeTooManyRequests) {
			return found, err
		}
		if err == nil && !older(now.Sleep.Version, found.Sleep.Version) {
			if found, slept = now, slept || now.PodUID == ""; v.admits(found) {
				break
			}
		}
		select {
		case <-news:
		case <-ctx.Done():
			return found, context.Cause(ctx)
		case <-expired.C:
			return found, notAwake(q, found.Sleep, timeout)
		}
	}
	if slept {
		v.keeper.Held.Observe(time.Since(began).Seconds())
	}
	return found, nil
}

// admits reports whether a request may go to the endpoint now. If not, it starts the write that is needed.
func (v *Visit) admits(found find.Endpoint) bool {
	sleep, now := found.Sleep, time.Now()
	// Half the timeout is left for clocks that differ and for the next renewal.
	safe := func(until time.Time) bool { return now.Before(until.Add(sleep.IdleTimeout / 2)) }
	// Our own write counts only once the watch shows it, since the decision to sleep may have come first.
	if found.PodUID != "" && (sleep.IdleTimeout == 0 || safe(sleep.ActiveUntil)) {
		return true
	}
	k, s := v.keeper, v.sandbox
	k.mu.Lock()
	defer k.mu.Unlock()
	if (found.PodUID != "" && !safe(s.until)) || (sleep.Asleep && now.After(s.activeUntil(sleep))) {
		k.renew(s, sleep, now)
	}
	return found.PodUID != "" && now.Sub(s.failedAt) < writeRetry
}

func (v *Visit) news() <-chan struct{} {
	v.keeper.mu.Lock()
	defer v.keeper.mu.Unlock()
	return v.sandbox.news()
}

func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

func notAwake(q find.Query, sleep find.Sleep, waited time.Duration) error {
	cause := "it is still waking, so try again"
	if sleep.Stuck != "" {
		cause = "it is stuck (" + sleep.Stuck + "); its Stuck condition has the fix"
	} else if sleep.Asleep {
		cause = "check that Paddock's controller is running"
	}
	return routerwire.Errorf(routerwire.CodeWakeTimeout, "sandbox %s in namespace %s did not wake within %s: %s", q.Name, q.Namespace, waited, cause)
}
