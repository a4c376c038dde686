package claim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

func TestLedgerReservesEachSpareForOneClaimAndLeaksNothing(t *testing.T) {
	var spares []*agents.Sandbox
	for i := range 4 {
		spares = append(spares, &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(i))}})
	}
	usable := func(spare *agents.Sandbox) bool { return spare.UID != "0" }
	random, l := rand.New(rand.NewPCG(1, 0)), newLedger()
	for step := range 5000 {
		claim := &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(random.IntN(6)), UID: types.UID(fmt.Sprint(random.IntN(2)))}}
		switch e := l.open(claim, time.Time{}); random.IntN(5) {
		case 0:
			l.drop(e)
		case 1:
			l.forget(client.ObjectKeyFromObject(claim))
		default:
			if l.reserve(e, spares, usable) == nil && len(l.reserved) < 3 {
				t.Fatalf("step %d: a free spare was withheld", step)
			}
		}
		picked := map[types.UID]bool{}
		for _, e := range l.entries {
			if e.pick == nil {
				continue
			}
			if picked[e.pick.UID] || !usable(e.pick) {
				t.Fatalf("step %d: spare %s is shared or unusable", step, e.pick.UID)
			}
			picked[e.pick.UID] = true
		}
		if !maps.Equal(picked, l.reserved) || len(l.unservedIn("")) != len(l.entries) {
			t.Fatalf("step %d: picked %v, reserved %v, unserved %v", step, picked, l.reserved, l.unserved)
		}
	}
}
