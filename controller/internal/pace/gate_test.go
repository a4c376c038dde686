package pace

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

type rings struct {
	sync.Mutex
	keys []string
}

func (r *rings) Ring(key types.NamespacedName) {
	r.Lock()
	defer r.Unlock()
	r.keys = append(r.keys, key.String())
}

// after returns what is rung by the time that a wait is over.
func (r *rings) after(wait time.Duration) (keys []string) {
	time.Sleep(wait)
	synctest.Wait()
	r.Lock()
	defer r.Unlock()
	keys, r.keys = r.keys, nil
	return keys
}

func in(namespace string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "work"}}
}

func TestWorkWaitsForTheLastClaimOfItsOwnNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, rung := NewGate(), &rings{}
		defer rung.after(time.Minute)
		first, second := gate.Serve("a"), gate.Serve("a")
		if !gate.Hold(in("a"), rung) || gate.Hold(in("b"), rung) {
			t.Error("only work in the claims' namespace should wait")
		}
		first()
		if keys := rung.after(linger); len(keys) > 0 {
			t.Errorf("%v went on while a claim was being served", keys)
		}
		second()
		if keys := rung.after(linger); !slices.Equal(keys, []string{"a/work"}) || gate.Hold(in("a"), rung) {
			t.Errorf("after the claims, %v was asked for again", keys)
		}
		if !gate.Postpone(in("a"), rung, time.Now()) || len(rung.after(Lull)) != 1 || gate.Postpone(in("a"), rung, time.Now()) {
			t.Error("bookkeeping should wait until the lull, and no longer")
		}
	})
}

func TestClaimsThatNeverPauseDoNotStarveOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, rung, due := NewGate(), &rings{}, time.Now()
		defer rung.after(time.Minute)
		defer gate.Serve("a")()
		if gate.Hold(in("a"), rung); len(rung.after(longestHold)) != 1 || gate.Hold(in("a"), rung) {
			t.Error("held work still waits")
		}
		for gate.Postpone(in("a"), rung, due) {
			if len(rung.after(longestHold)) != 1 || time.Since(due) > LongestDelay {
				t.Fatalf("bookkeeping still waits after %v", time.Since(due))
			}
		}
	})
}
