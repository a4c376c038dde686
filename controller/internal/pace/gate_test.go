package pace

import (
	"slices"
	"testing"

	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	testingclock "k8s.io/utils/clock/testing"
)

type rings []string

func (r *rings) Ring(key types.NamespacedName) { *r = append(*r, key.String()) }

func in(namespace string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "work"}}
}

func TestWorkWaitsForTheLastClaimOfItsOwnNamespace(t *testing.T) {
	clock, rung := testingclock.NewFakeClock(time.Now()), &rings{}
	gate := NewGate(clock)
	first, second := gate.Serve("a"), gate.Serve("a")
	if !gate.Hold(in("a"), rung) || gate.Hold(in("b"), rung) {
		t.Fatal("only work in the claims' namespace should wait")
	}
	first()
	if clock.Step(linger); len(*rung) > 0 {
		t.Errorf("%v went on while a claim was being served", *rung)
	}
	second()
	if clock.Step(linger); !slices.Equal(*rung, rings{"a/work"}) || gate.Hold(in("a"), rung) {
		t.Errorf("after the claims, %v was asked for again", *rung)
	}
}

func TestClaimsThatNeverPauseDoNotStarveOtherWork(t *testing.T) {
	clock, rung := testingclock.NewFakeClock(time.Now()), &rings{}
	gate := NewGate(clock)
	gate.Serve("a")
	gate.Hold(in("a"), rung)
	if clock.Step(longestHold); len(*rung) != 1 || gate.Hold(in("a"), rung) {
		t.Errorf("the work still waits; %v was asked for again", *rung)
	}
}
