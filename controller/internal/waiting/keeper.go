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
	// reservedFor is how long a pod that is being taken over is kept from everyone else. It outlasts a write whose answer is lost.
	reservedFor = 2 * time.Minute
	// refillDelay lets a restore have its node's processors before the next waiting pod starts there.
	refillDelay = time.Second
)

// Keeper knows which pods are worth keeping, and hands them out.
type Keeper struct {
	Kube      *kubeapi.Client
	Clock     clock.PassiveClock
	Admission *admit.Admission
	// PerShape is the most pods that wait for sandboxes which could use each other's.
	PerShape int

	bell    bell.Bell
	retries kubestatus.Retries

	mu sync.Mutex
	// shapes has those that are wanted, by namespace and digest, and wishes the digest for each user.
	shapes map[string]map[string]*shape
	wishes map[User]string
	// reserved maps the UID of a pod to that of the Sandbox which is taking it over. It is empty for a pod that is being deleted.
	reserved *cache.Expiring
	// began is when this leader first had a pass.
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
	// unseen has the names of the pods that were created and that the cache lacks, with when to give up on them.
	unseen map[string]time.Time
}

// Want records that a user, which was saved at the given time, could start in a pod of some shape.
func (k *Keeper) Want(user User, wanted podspec.Shape, savedAt time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.wishes[user] == wanted.Digest {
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
	k.wishes[user] = wanted.Digest
	k.bell.Ring(types.NamespacedName{Name: user.Namespace})
}

// Forget records that a user needs no pod any more.
func (k *Keeper) Forget(user User) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.forget(user)
}

func (k *Keeper) forget(user User) {
	if digest, wished := k.wishes[user]; wished {
		k.shapes[user.Namespace][digest].count(user, -1)
		delete(k.wishes, user)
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
		return podspec.ShapeOf(pod) != digest || pod.Spec.NodeName == "" || !k.sound(ctx, pod) || (reserved && holder != sandbox.UID)
	})
	if len(pods) == 0 {
		return nil
	}
	// The one that an earlier try named comes first, since that try's write could still land.
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == sandbox.Annotations[api.AnnotationPodName] })
	pod := slices.MinFunc(pods, byAge)
	if i >= 0 {
		pod = pods[i]
	}
	k.reserved.Set(pod.UID, sandbox.UID, reservedFor)
	return pod
}

func byAge(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }

// sound reports whether a pod is starting or waiting as it should, on a node that it can stay on.
func (k *Keeper) sound(ctx context.Context, pod *corev1.Pod) bool {
	node := k.Kube.Node(ctx, pod.Spec.NodeName)
	failing := slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		waiting, ended := c.State.Waiting, c.State.Terminated
		return c.RestartCount > 0 || (ended != nil && ended.ExitCode != 0) ||
			(waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing")
	})
	alive := pod.Status.Phase == corev1.PodPending || pod.Status.Phase == corev1.PodRunning
	// During an upgrade a node can have an agent that would refuse the pod its snapshot, and that refusal is final.
	served := pod.Spec.NodeName == "" || k.Kube.Advert(ctx, pod.Spec.NodeName).WaitingPods
	return alive && served && pod.DeletionTimestamp == nil && !podstate.Unschedulable(pod) && !failing && !node.Cordoned && !node.Lost
}
