package slots

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestARequestIsRefusedExactlyWhenALimitIsReached(t *testing.T) {
	type request struct{ namespace, sandbox string }
	random, table := rand.New(rand.NewPCG(1, 2)), New(8, 3)
	var open []request
	for range 5000 {
		if len(open) > 0 && random.IntN(3) == 0 {
			i := random.IntN(len(open))
			table.Release(open[i].namespace, open[i].sandbox)
			open = slices.Delete(open, i, i+1)
			continue
		}
		box := random.IntN(5)
		r := request{fmt.Sprint(box / 4), fmt.Sprint(box)}
		var inNamespace, inSandbox int
		for _, o := range open {
			if o.namespace == r.namespace {
				inNamespace++
			}
			if o == r {
				inSandbox++
			}
		}
		err := table.Take(r.namespace, r.sandbox)
		if fits := len(open) < 8 && inNamespace < 6 && inSandbox < 3; fits != (err == nil) {
			t.Fatalf("%v with %v open: got %v", r, open, err)
		}
		if err == nil {
			open = append(open, r)
		}
	}
	for _, r := range open {
		table.Release(r.namespace, r.sandbox)
	}
	if table.total+len(table.namespaces)+len(table.sandboxes) != 0 {
		t.Errorf("left over: %+v", table)
	}
}
