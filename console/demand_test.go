package console

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

func servedClaim(id int, created time.Time, reason string, took time.Duration) *extensions.SandboxClaim {
	claim := &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(id)), CreationTimestamp: metav1.NewTime(created)}}
	claim.Status.Conditions = []metav1.Condition{{Type: api.ConditionServed, Status: metav1.ConditionTrue, Reason: reason, Message: took.String()}}
	return claim
}

func TestEachClaimOfTheLastHourCountsOnce(t *testing.T) {
	random, now := rand.New(rand.NewPCG(22, 1)), time.Unix(1_000_000, 0)
	var d demand
	var created []time.Time
	for id := range 500 {
		now = now.Add(time.Duration(random.IntN(30)) * time.Second)
		// The cluster's clock may be ahead of ours.
		created = append(created, now.Add(time.Duration(90-random.IntN(5000))*time.Second))
		for range 1 + random.IntN(3) {
			d.note(servedClaim(id, created[id], "Warm", time.Millisecond), now)
		}
		want, charted := 0, 0
		for _, at := range created {
			if !at.Before(now.Truncate(time.Minute).Add(-59 * time.Minute)) {
				want++
			}
		}
		for _, bar := range chartOf(d.recent(now)[""], now).Bars {
			charted += bar.Claims
		}
		if charted != want {
			t.Fatalf("after %d claims, the chart has %d of the last hour's %d", id+1, charted, want)
		}
	}
}

func TestTheFiguresAreThoseOfRealClaims(t *testing.T) {
	var d demand
	now := time.Now()
	for i := 1; i <= 200; i++ {
		d.note(servedClaim(i, now, map[bool]string{true: "Warm", false: "Cold"}[i <= 150], time.Duration(i)*time.Millisecond), now)
	}
	d.note(&extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{UID: "waiting", CreationTimestamp: metav1.NewTime(now)}}, now)
	want := service{Claims: 201, Served: 200, WarmPercent: 75, Median: 100 * time.Millisecond, P99: 198 * time.Millisecond}
	if got := serviceOf(d.recent(now)[""]); got != want {
		t.Errorf("got %+v", got)
	}
}
