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
	// leastPerNode is how many pods a node may start at once. A node with more CPUs than this may start one per CPU. A
	// start mostly waits for the kubelet and the CNI, so a lower limit would leave even two CPUs idle.
	leastPerNode = 8
	// mostUnscheduled is how many of a namespace's pods may be in the scheduler's queue, which all namespaces share.
	mostUnscheduled = 8
	// longestStart is the age at which a pod no longer counts as starting. By then it waits for something other than
	// its node, such as an image.
	longestStart = 30 * time.Second
)

// starts holds one namespace's queues for starting pods. Each namespace has its own, so that none can delay another.
type starts struct {
	// wanted has the sandboxes that someone is waiting for. They never wait for spares.
	wanted, spares queue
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
	q := &s.wanted
	free, freeForSpares := a.freeStarts(ctx, key.Namespace, s, now)
	if ownership.Pool(sandbox) != nil {
		q, free = &s.spares, freeForSpares
	}
	if !q.enter(key, sandbox.UID, free, now) {
		a.join(q, key, now)
		return false
	}
	a.leaveQueue(key)
	return true
}

// Started releases a Sandbox's grant, once its pod is in the cache or could not be created.
func (a *Admission) Started(sandbox *agents.Sandbox) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.starts[sandbox.Namespace]; s != nil {
		delete(s.wanted.grants, sandbox.UID)
		delete(s.spares.grants, sandbox.UID)
	}
}

// freeStarts returns how many more pods may start now. Only the scheduler knows where a pod can go, so capacity is
// counted from the nodes that already have starting pods. It grows if the scheduler spreads the pods, and stays the
// same if it packs them.
func (a *Admission) freeStarts(ctx context.Context, namespace string, s *starts, now time.Time) (free, freeForSpares int) {
	capacity, nodes, seen := 0, map[string]bool{}, map[types.UID]bool{}
	var wanted, spares struct{ starting, unscheduled int }
	for _, pod := range a.kube.StartingPods(namespace) {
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
			capacity += max(leastPerNode, a.kube.Node(ctx, node).Processors)
		}
	}
	shown := func(uid types.UID) bool { return seen[uid] }
	unseen := s.wanted.unseen(now, nil, shown)
	onNodes, inQueue := max(capacity, leastPerNode)-wanted.starting-unseen, mostUnscheduled-wanted.unscheduled-unseen
	free = min(onNodes, inQueue)
	freeForSpares = min(onNodes-spares.starting, inQueue-spares.unscheduled) - len(s.wanted.waiting) -
		s.spares.unseen(now, nil, shown)
	if a.quotas[namespace].makesRoom(now) {
		freeForSpares = 0 // Spares would take the room that is being made.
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
