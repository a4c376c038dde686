package admit

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

const (
	// leastPerNode is how many pods a node may be starting, or one for each of its processors if that is more.
	// A start spends much of its time waiting for the kubelet and the CNI, so fewer would leave even two processors idle.
	leastPerNode = 8
	// mostUnscheduled is how many of a namespace's pods may be in the scheduler's queue, where all namespaces wait in one line.
	mostUnscheduled = 8
	// longestStart is when a pod stops counting. By then it waits for something other than its node, such as an image.
	longestStart = 30 * time.Second
)

// starts is one namespace's lines for starting pods. Each namespace has its own, so that none can hold up another's.
type starts struct {
	// wanted has the sandboxes that someone is waiting for. They never wait for spares.
	wanted, spares line
}

// MayStart reports whether a Sandbox may create its pod now. If not, it gets another pass when it may.
func (a *Admission) MayStart(ctx context.Context, sandbox *agents.Sandbox) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	key, now := client.ObjectKeyFromObject(sandbox), a.clock.Now()
	s := a.starts[key.Namespace]
	if s == nil {
		s = &starts{}
		a.starts[key.Namespace] = s
	}
	l := &s.wanted
	free, freeForSpares := a.freeStarts(ctx, key.Namespace, s, now)
	if ownership.Pool(sandbox) != nil {
		l, free = &s.spares, freeForSpares
	}
	if !l.enter(key, sandbox.UID, free, now) {
		a.join(l, key, now)
		return false
	}
	a.leaveLine(key)
	return true
}

// Started gives back the pass of a Sandbox whose pod the cache shows, or could not be created.
func (a *Admission) Started(sandbox *agents.Sandbox) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.starts[sandbox.Namespace]; s != nil {
		delete(s.wanted.passes, sandbox.UID)
		delete(s.spares.passes, sandbox.UID)
	}
}

// freeStarts counts what the nodes can take, by the nodes that the starting pods have landed on. Only the scheduler knows
// where a pod can go. If it spreads them, each round of starts opens more nodes, and if it packs them, none does.
func (a *Admission) freeStarts(ctx context.Context, namespace string, s *starts, now time.Time) (free, freeForSpares int) {
	capacity, nodes, seen := 0, map[string]bool{}, map[types.UID]bool{}
	var wanted, spares struct{ starting, unscheduled int }
	for _, pod := range a.store.StartingPods(namespace) {
		if now.Sub(pod.CreationTimestamp.Time) > longestStart {
			continue
		}
		seen[ownership.Sandbox(pod).UID] = true
		count := &wanted
		if pod.Labels[api.LabelPoolHash] != "" {
			count = &spares
		}
		count.starting++
		if node := pod.Spec.NodeName; node == "" {
			count.unscheduled++
		} else if !nodes[node] {
			nodes[node] = true
			capacity += max(leastPerNode, a.store.Node(ctx, node).Processors)
		}
	}
	shown := func(uid types.UID) bool { return seen[uid] }
	unseen := s.wanted.unseen(now, nil, shown)
	onNodes, inQueue := max(capacity, leastPerNode)-wanted.starting-unseen, mostUnscheduled-wanted.unscheduled-unseen
	free = min(onNodes, inQueue)
	freeForSpares = min(onNodes-spares.starting, inQueue-spares.unscheduled) - len(s.wanted.waiting) - s.spares.unseen(now, nil, shown)
	if a.quotas[namespace].makesRoom(now) {
		freeForSpares = 0 // They would take the room.
	}
	return free, freeForSpares
}

func (a *Admission) tendStarts(ctx context.Context, now time.Time) {
	for namespace, s := range a.starts {
		free, freeForSpares := a.freeStarts(ctx, namespace, s, now)
		a.ring(s.wanted.next(free))
		a.ring(s.spares.next(freeForSpares))
		if s.wanted.empty() && s.spares.empty() {
			delete(a.starts, namespace)
		}
	}
}
