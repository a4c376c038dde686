// Package wake keeps sandboxes awake while they have requests, and holds requests while they wake.
//
// One annotation does both. The controller lets a sandbox sleep a whole idle timeout after its
// active-until time, and wakes it when that time moves. Each replica moves it a quarter of the
// timeout ahead whenever it has passed, so the writes do not grow with the requests.
package wake

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/find"
)

const (
	tick = 200 * time.Millisecond
	// maxLead caps how far ahead the active-until time is set, and so how long a sandbox stays awake past its idle
	// timeout.
	maxLead = 5 * time.Minute

	// departureGrace is how long a pod that has left its address gets to finish a response, or to report that it did not run
	// a request.
	departureGrace = 2 * time.Second

	writeTimeout = 5 * time.Second
	// writeRetry spaces out writes that fail.
	writeRetry = 2 * time.Second
)

var (
	errPodGone = routerwire.Errorf(routerwire.CodeConnectionLost,
		"the sandbox crashed, or was suspended, moved or deleted, while the request was open; the request may have run")
	errQuarantined = routerwire.Errorf(routerwire.CodeConnectionLost,
		"the sandbox was quarantined while the request was open; the request may have run")
)

// Keeper tracks the sandboxes that have requests on this replica.
type Keeper struct {
	finder  *find.Finder
	maxHold time.Duration
	// Held observes how long each request that found its sandbox asleep had to wait.
	Held prometheus.Histogram

	mu        sync.Mutex // guards the map and all that is in it
	sandboxes map[string]*sandbox
}

type sandbox struct {
	namespace, name, uid string

	open     map[*Visit]struct{}
	lastUsed time.Time
	// changed is closed when the sandbox next changes, or a write to it ends. It is nil while no request waits.
	changed chan struct{}

	writing bool
	// until is the active-until time that this replica last wrote, which the cache may not show yet.
	until    time.Time
	failedAt time.Time
}

// New makes a Keeper that holds a request for at most maxHold. It renews nothing until Run.
func New(finder *find.Finder, maxHold time.Duration) (*Keeper, error) {
	k := &Keeper{finder: finder, maxHold: maxHold, sandboxes: map[string]*sandbox{}}
	k.Held = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "paddock_router_wake_seconds",
		Help:    "Time that a request was held for a sandbox that then woke.",
		Buckets: prometheus.ExponentialBuckets(0.25, 2, 10),
	})
	return k, finder.OnChange(k.onChange)
}

// Run renews the activity of sandboxes that are in use, until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for ticks := time.Tick(tick); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			k.renewAll(now)
		}
	}
}

func (k *Keeper) renewAll(now time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for uid, s := range k.sandboxes {
		inUse := s.inUse()
		if inUse {
			s.lastUsed = now
		}
		status, found := k.finder.StatusOf(s.namespace, s.name, uid)
		switch {
		case found && !status.Suspended && !status.Quarantined && (status.IdleTimeout > 0 || status.Asleep()) &&
			s.lastUsed.After(s.activeUntil(status)):
			k.renew(s, status, now)
		case !inUse && !s.writing && now.After(s.until):
			// A passive visit keeps this entry alive. Clear lastUsed, or that old use would wake the sandbox from its
			// next sleep.
			if s.lastUsed = (time.Time{}); len(s.open) == 0 {
				delete(k.sandboxes, uid)
			}
		}
	}
}

func (s *sandbox) inUse() bool {
	for visit := range s.open {
		if !visit.passive {
			return true
		}
	}
	return false
}

func (s *sandbox) activeUntil(status find.Status) time.Time {
	if s.until.After(status.ActiveUntil) {
		return s.until
	}
	return status.ActiveUntil
}

// writesFail reports whether a write has failed recently. It stays true until the retry has had time to fail too, so
// that requests do not queue behind an API server that is down. No sandbox can fall asleep during such an outage.
func (s *sandbox) writesFail(now time.Time) bool {
	return now.Sub(s.failedAt) < writeRetry+writeTimeout+time.Second
}

// renew moves the active-until time ahead in the background, unless a write is in progress or has just failed. k.mu
// must be held.
func (k *Keeper) renew(s *sandbox, status find.Status, now time.Time) {
	if s.writing || now.Sub(s.failedAt) < writeRetry {
		return
	}
	s.writing = true
	until := now.Add(min(max(status.IdleTimeout/4, time.Second/2), maxLead))
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
		defer cancel()
		err := k.finder.MarkActive(ctx, s.namespace, s.name, s.uid, until)
		k.mu.Lock()
		defer k.mu.Unlock()
		if s.writing = false; err != nil {
			s.failedAt = time.Now()
			slog.Error("a sandbox may fall asleep in use, or fail to wake", "error", err)
		} else {
			s.until, s.failedAt = until, time.Time{}
		}
		s.notifyWaiters()
	}()
}

// onChange wakes the requests that wait for a sandbox. It also ends those that are open to a quarantined sandbox, or to
// an address that the pod has left.
func (k *Keeper) onChange(uid string, left *find.Address) {
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.sandboxes[uid]
	if s == nil {
		return
	}
	s.notifyWaiters()
	status, _ := k.finder.StatusOf(s.namespace, s.name, uid)
	if !status.Quarantined && left == nil {
		return
	}
	for visit := range s.open {
		if status.Quarantined {
			visit.cancel(errQuarantined)
		} else if visit.address == *left {
			end := visit.endAttempt
			time.AfterFunc(departureGrace, func() { end(errPodGone) })
		}
	}
}

// nextChange returns a channel that the next notifyWaiters closes. The keeper's mutex must be held for both.
func (s *sandbox) nextChange() <-chan struct{} {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *sandbox) notifyWaiters() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func hasCode(err error, code routerwire.Code) bool {
	refusal, ok := errors.AsType[*routerwire.Error](err)
	return ok && refusal.Code == code
}
