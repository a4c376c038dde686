// Package waiting keeps a few empty pods scheduled, started and fenced, so that a wake or a fork has only the restore left to do.
//
// A waiting pod runs none of anybody's code and holds nothing, so it can be deleted at any time. It belongs to its
// template until a Sandbox takes it over.
package waiting

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/admit"
	"github.com/paddock-sandbox/paddock/controller/internal/bell"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
)

const (
	// reservedFor is how long a pod stays reserved for the Sandbox that is taking it over. It is long enough for a
	// write whose response was lost to finish.
	reservedFor = 2 * time.Minute
	// refillDelay delays the replacement of a taken pod, so that its start does not compete with the restore for CPU.
	refillDelay = time.Second
)

// Keeper knows which pods are worth keeping, and hands them out.
type Keeper struct {
	Kube      *kubeapi.Client
	Clock     clock.PassiveClock
	Admission *admit.Admission
	// PerShape is the most waiting pods of one shape. Sandboxes share a shape if they could use each other's pods.
	PerShape int

	bell    bell.Bell
	retries kubestatus.Retries

	mu sync.Mutex
	// shapes holds the wanted shapes, by namespace and digest. digests holds the digest of the shape that each user
	// wants.
	shapes  map[string]map[string]*shape
	digests map[User]string
	// reserved maps a pod's UID to the UID of the Sandbox that is taking it over, or to "" if the pod is being deleted.
	reserved *cache.Expiring
	// began is when this leader first reconciled.
	began time.Time
}

// User is what a pod would wait for: a Sandbox that is stopped, or the forks of a snapshot.
type User struct {
	types.NamespacedName
	Forks bool
}

// shape is one kind of waiting pod.
type shape struct {
	podspec.Shape
	sleepers, snapshots int
	// usedAt is when a sandbox of this shape was last saved or started.
	usedAt time.Time
	// pausedUntil is when pods may be created again.
	pausedUntil time.Time
	// unseen holds the names of created pods that are not in the cache yet, with when to stop counting each.
	unseen map[string]time.Time
}

// Want records that a user, which was saved at the given time, could start in a pod of some shape.
func (k *Keeper) Want(user User, wanted podspec.Shape, savedAt time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.digests[user] == wanted.Digest {
		return
	}
	k.forget(user)
	if k.shapes[user.Namespace] == nil {
		k.shapes[user.Namespace] = map[string]*shape{}
	}
	s := k.shapes[user.Namespace][wanted.Digest]
	if s == nil {
		s = &shape{Shape: wanted, unseen: map[string]time.Time{}}
		k.shapes[user.Namespace][wanted.Digest] = s
	}
	if s.count(user, 1); savedAt.After(s.usedAt) {
		s.usedAt = savedAt
	}
	k.digests[user] = wanted.Digest
	k.bell.Ring(types.NamespacedName{Name: user.Namespace})
}

// Forget records that a user needs no pod any more.
func (k *Keeper) Forget(user User) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.forget(user)
}

func (k *Keeper) forget(user User) {
	if digest, known := k.digests[user]; known {
		k.shapes[user.Namespace][digest].count(user, -1)
		delete(k.digests, user)
		k.bell.Ring(types.NamespacedName{Name: user.Namespace})
	}
}

func (s *shape) count(user User, change int) {
	if user.Forks {
		s.snapshots += change
	} else {
		s.sleepers += change
	}
}

// Reserve returns a pod of a shape for a Sandbox to take over, or nil. The pod shares memory with the cache.
func (k *Keeper) Reserve(ctx context.Context, sandbox *agents.Sandbox, digest string) *corev1.Pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s := k.shapes[sandbox.Namespace][digest]; s != nil {
		if s.usedAt = k.Clock.Now(); s.usedAt.After(s.pausedUntil) {
			s.pausedUntil = s.usedAt.Add(refillDelay)
		}
		k.bell.Ring(types.NamespacedName{Name: sandbox.Namespace})
	}
	pods := slices.DeleteFunc(k.Kube.WaitingPods(sandbox.Namespace), func(pod *corev1.Pod) bool {
		holder, reserved := k.reserved.Get(pod.UID)
		return podspec.ShapeOf(pod) != digest || pod.Spec.NodeName == "" || !k.isUsable(ctx, pod) ||
			(reserved && holder != sandbox.UID)
	})
	if len(pods) == 0 {
		return nil
	}
	// Prefer the pod that an earlier attempt chose, since that attempt's write could still succeed.
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == sandbox.Annotations[api.AnnotationPodName] })
	pod := slices.MinFunc(pods, byAge)
	if i >= 0 {
		pod = pods[i]
	}
	k.reserved.Set(pod.UID, sandbox.UID, reservedFor)
	return pod
}

func byAge(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }

// isUsable reports whether a pod is starting or waiting as it should, on a node that it can stay on.
func (k *Keeper) isUsable(ctx context.Context, pod *corev1.Pod) bool {
	node := k.Kube.Node(ctx, pod.Spec.NodeName)
	containers := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	failing := slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool {
		waiting, ended := c.State.Waiting, c.State.Terminated
		return c.RestartCount > 0 || (ended != nil && ended.ExitCode != 0) ||
			(waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing")
	})
	alive := pod.Status.Phase == corev1.PodPending || pod.Status.Phase == corev1.PodRunning
	// The node's agent must support waiting pods. One that does not would refuse the restore, and that refusal is
	// final.
	served := pod.Spec.NodeName == "" || k.Kube.Advert(ctx, pod.Spec.NodeName).WaitingPods
	return alive && served && pod.DeletionTimestamp == nil && !podstate.Unschedulable(pod) && !failing && !node.Cordoned && !node.Lost
}
