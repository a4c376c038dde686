package callers

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

func addressNumber(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(n)}) }

// Each fence allows one name, its own.
func nameOf(fence Fence) string { return fence.Label + "." + fence.Namespace + ".test" }

func TestAnAddressOnlyEverHasItsOwnPodsRules(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	fences := []Fence{{"a", "x"}, {"a", "y"}, {"b", "x"}}
	d := NewDirectory("cluster.local")
	d.Patience = 0
	pods, open, seen := map[types.UID]Pod{}, map[Fence]bool{}, map[*Sandbox]bool{}
	for step := range 5000 {
		if fence := fences[random.IntN(3)]; random.IntN(4) > 0 {
			pod := Pod{UID: types.UID(fmt.Sprint(random.IntN(5))), Fence: fence, Ending: random.IntN(5) == 0}
			if random.IntN(4) > 0 {
				pod.Addresses = []netip.Addr{addressNumber(random.IntN(4))}
			}
			pods[pod.UID] = pod
			d.SetPod(pod)
		} else if open[fence] = !open[fence]; open[fence] {
			d.SetRules(fence, &v1alpha1.CompiledPolicySpec{Egress: v1alpha1.Egress{Domains: []v1alpha1.DomainRule{{Name: nameOf(fence)}}}})
		} else {
			d.SetRules(fence, nil)
		}

		current := map[*Sandbox]bool{}
		for n := range 4 {
			var holders []Pod
			for _, pod := range pods {
				if len(pod.Addresses) > 0 && pod.Addresses[0] == addressNumber(n) {
					holders = append(holders, pod)
				}
			}
			sandbox, denial := d.Identify(t.Context(), addressNumber(n))
			if known := len(holders) == 1 && !holders[0].Ending; known != (denial == nil) || (known && sandbox.Pod != holders[0].UID) {
				t.Fatalf("step %d: %v gives %v, %v", step, holders, sandbox, denial)
			} else if !known {
				continue
			}
			current[sandbox], seen[sandbox] = true, true
			for _, fence := range fences {
				if _, denial := sandbox.Policy().Lookup(nameOf(fence)); (denial == nil) != (fence == holders[0].Fence && open[fence]) {
					t.Fatalf("step %d: %v asks for %s: %v", step, holders[0], nameOf(fence), denial)
				}
			}
		}
		for sandbox := range seen {
			if !current[sandbox] && sandbox.Policy() != nothing {
				t.Fatalf("step %d: pod %s cannot be identified, yet keeps its rules", step, sandbox.Pod)
			}
		}
	}
	for uid := range pods {
		d.SetPod(Pod{UID: uid})
	}
	if len(d.pods)+len(d.byAddress) > 0 {
		t.Errorf("left behind: %v, %v", d.pods, d.byAddress)
	}
}

func TestACallerWaitsForItsPodToBeReportedDespiteAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := NewDirectory("cluster.local")
		for range maxWaiting {
			go func() { _, _ = d.Identify(t.Context(), addressNumber(3)) }()
		}
		synctest.Wait()
		time.AfterFunc(patience/2, func() {
			d.SetPod(Pod{UID: "other", Addresses: []netip.Addr{addressNumber(2)}})
			d.SetPod(Pod{UID: "late", Addresses: []netip.Addr{addressNumber(1)}})
		})
		if sandbox, denial := d.Identify(t.Context(), addressNumber(1)); denial != nil || sandbox.Pod != "late" {
			t.Errorf("got %v, %v", sandbox, denial)
		}
		time.Sleep(patience)
	})
}

func TestAHoldGoesWithItsConnection(t *testing.T) {
	s := NewDirectory("cluster.local").newSandbox(&Pod{})
	ctx, cancel := context.WithCancelCause(t.Context())
	held := func() int { s.mu.Lock(); defer s.mu.Unlock(); return len(s.holds) }
	if s.Hold(ctx, cancel, func(*allow.Policy) *allow.Denial { return nil }) != nil || held() != 1 {
		t.Fatal("nothing is held")
	}
	cancel(nil)
	for deadline := time.Now().Add(time.Minute); held() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the hold stays")
		}
	}
}

func TestAWaitingPodMayOnlyProveItsFenceUntilItIsASandboxs(t *testing.T) {
	d, fence, address := NewDirectory("cluster.local"), Fence{"a", "x"}, addressNumber(1)
	d.Patience = 0
	d.SetRules(fence, &v1alpha1.CompiledPolicySpec{Egress: v1alpha1.Egress{Domains: []v1alpha1.DomainRule{{Name: nameOf(fence)}}}})
	d.SetOwner("narrowed", Owner{Request: egresswire.Request{Deny: []string{"*"}}})
	for uid, allowed := range map[types.UID]bool{"plain": true, "narrowed": false} {
		pod := Pod{UID: "pod-" + uid, Fence: fence, Addresses: []netip.Addr{address}, Waiting: true}
		d.SetPod(pod)
		found, _ := d.PodAt(t.Context(), address)
		if _, denial := d.Identify(t.Context(), address); denial == nil || found != pod.UID {
			t.Fatalf("a waiting pod is on record as %q, and its request got %v", found, denial)
		}
		pod.Waiting, pod.Sandbox, pod.SandboxUID = false, "box", uid
		d.SetPod(pod)
		sandbox, _ := d.Identify(t.Context(), address)
		if _, denial := sandbox.Policy().Lookup(nameOf(fence)); sandbox.UID != uid || (denial == nil) != allowed {
			t.Errorf("%s is on record as %q, and its lookup got %v", uid, sandbox.UID, denial)
		}
		d.SetPod(Pod{UID: pod.UID})
	}
}
