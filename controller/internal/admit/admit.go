// Package admit decides when a sandbox may have a pod: once its nodes can take another start, and once there is room
// under its policy's maxAwake and its namespace's quota. It makes that room by asking idle sandboxes to sleep.
//
// All that it remembers can be lost. A new leader passes over every Sandbox, and those that wait then ask again.
package admit

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/paddock-sandbox/paddock/controller/internal/bell"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
)

// tick is how often the lines are looked at while somebody waits.
const tick = 50 * time.Millisecond

// Admission is shared by the reconcilers.
type Admission struct {
	store *kubeapi.Client
	clock clock.PassiveClock
	// sandboxes is rung for those whose turn has come, and for those that are asked to sleep.
	sandboxes *bell.Bell
	// onFull is called, without the lock, when a namespace turns out to have no room for a pod.
	onFull []func(namespace string)

	mu     sync.Mutex
	places map[types.NamespacedName]place
	starts map[string]*starts
	rooms  map[Group]*room
	quotas map[string]*quota
	// asked has the Sandboxes that have been asked to sleep, with when.
	asked    map[types.UID]time.Time
	declined map[types.UID]decline
}

// place is where a Sandbox waits. It waits in one line at a time.
type place struct {
	line  *line
	since time.Time
}

// New returns an Admission at which nobody waits.
func New(cluster *kubeapi.Client, clock clock.PassiveClock, sandboxes *bell.Bell) *Admission {
	return &Admission{
		store: cluster, clock: clock, sandboxes: sandboxes,
		places: map[types.NamespacedName]place{}, starts: map[string]*starts{}, rooms: map[Group]*room{},
		quotas: map[string]*quota{}, asked: map[types.UID]time.Time{}, declined: map[types.UID]decline{},
	}
}

// Start keeps the lines moving until ctx ends.
func (a *Admission) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		a.mu.Lock()
		defer a.mu.Unlock()
		now := a.clock.Now()
		a.tendStarts(ctx, now)
		a.tendRooms(now)
		a.tendQuotas(now)
	}, tick)
	return nil
}

// Leave is for a Sandbox that has its pod, or no longer wants one.
func (a *Admission) Leave(key types.NamespacedName) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.leaveLine(key)
	a.leaveQuota(key)
}

// join returns for how long the Sandbox has been in that line.
func (a *Admission) join(l *line, key types.NamespacedName, now time.Time) time.Duration {
	if a.places[key].line != l {
		a.leaveLine(key)
		a.places[key], l.waiting = place{l, now}, append(l.waiting, key)
	}
	return now.Sub(a.places[key].since)
}

func (a *Admission) leaveLine(key types.NamespacedName) {
	if l := a.places[key].line; l != nil {
		l.waiting = slices.DeleteFunc(l.waiting, func(other types.NamespacedName) bool { return other == key })
		delete(a.places, key)
	}
}

func (a *Admission) ring(keys []types.NamespacedName) {
	for _, key := range keys {
		a.sandboxes.Ring(key)
	}
}
