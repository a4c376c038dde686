// Package admit decides when a sandbox may have a pod: once its nodes can take another start, and once there is room
// under its policy's maxAwake and its namespace's quota. It makes that room by asking idle sandboxes to sleep.
//
// Its state is in memory and can safely be lost. A new leader reconciles every Sandbox, and the waiting ones queue
// again.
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

// tick is how often the queues are checked for Sandboxes whose turn has come.
const tick = 50 * time.Millisecond

// Admission is shared by the reconcilers.
type Admission struct {
	kube  *kubeapi.Client
	clock clock.PassiveClock
	// sandboxes requeues a Sandbox when its turn has come, or when it is asked to sleep.
	sandboxes *bell.Bell
	// onFull is called, without the lock, when a namespace turns out to have no room for a pod.
	onFull []func(namespace string)

	mu     sync.Mutex
	places map[types.NamespacedName]place
	starts map[string]*starts
	rooms  map[Group]*room
	quotas map[string]*quota
	// asked holds the time at which each Sandbox was asked to sleep.
	asked    map[types.UID]time.Time
	declined map[types.UID]decline
}

// place is where a Sandbox waits. It waits in one queue at a time.
type place struct {
	queue *queue
	since time.Time
}

// New returns an Admission with empty queues.
func New(kube *kubeapi.Client, clock clock.PassiveClock, sandboxes *bell.Bell) *Admission {
	return &Admission{
		kube: kube, clock: clock, sandboxes: sandboxes,
		places: map[types.NamespacedName]place{}, starts: map[string]*starts{}, rooms: map[Group]*room{},
		quotas: map[string]*quota{}, asked: map[types.UID]time.Time{}, declined: map[types.UID]decline{},
	}
}

// Start keeps the queues moving until ctx ends.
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

// Leave removes a Sandbox from all queues, once it has its pod or no longer needs one.
func (a *Admission) Leave(key types.NamespacedName) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.leaveQueue(key)
	a.leaveQuota(key)
}

// join adds a Sandbox to a queue unless it is there already, and returns how long it has waited there.
func (a *Admission) join(q *queue, key types.NamespacedName, now time.Time) time.Duration {
	if a.places[key].queue != q {
		a.leaveQueue(key)
		a.places[key], q.waiting = place{q, now}, append(q.waiting, key)
	}
	return now.Sub(a.places[key].since)
}

func (a *Admission) leaveQueue(key types.NamespacedName) {
	if q := a.places[key].queue; q != nil {
		q.waiting = slices.DeleteFunc(q.waiting, func(other types.NamespacedName) bool { return other == key })
		delete(a.places, key)
	}
}

func (a *Admission) ring(keys []types.NamespacedName) {
	for _, key := range keys {
		a.sandboxes.Ring(key)
	}
}
