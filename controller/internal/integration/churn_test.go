package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// The full form is: -run Churn -timeout 30m -churn-claims 2000 -churn-kills 10
var (
	churnClaims = flag.Int("churn-claims", 150, "claims that the churn test creates")
	churnKills  = flag.Int("churn-kills", 2, "times that the churn test kills the leader")
	churnSeed   = flag.Uint64("churn-seed", 1, "seed of the churn test's choices")
)

// fleet keeps a leader and a standby running, as a Deployment would.
type fleet struct {
	*world
	random *rand.Rand

	mu           sync.Mutex
	alive, ended []*replica
	kills        int
}

// tend replaces the replicas that were killed or lost their lease, and kills the leader if one is owed.
func (f *fleet) tend(owed int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.alive = slices.DeleteFunc(f.alive, func(r *replica) bool {
		// Only a leader writes.
		if !r.dead.Load() && f.kills < owed && len(r.written()) > 0 {
			r.kill()
			f.kills++
		}
		dead := r.dead.Load()
		if dead {
			f.ended = append(f.ended, r)
		}
		return dead
	})
	for len(f.alive) < 2 {
		lag := time.Duration(50+f.random.IntN(450)) * time.Millisecond
		lagging := []string{"", "/sandboxes", "/sandboxclaims", "/pods"}[f.random.IntN(4)]
		f.alive = append(f.alive, f.start(faults{lag: lag, lagging: lagging, failRate: 0.06, seed: f.random.Uint64()}, "--lease-duration=4s"))
	}
}

// live plays one client: it leaves at once, leaves after a moment, or waits for its sandbox.
func (w *world) live(i int, keep bool) error {
	random := rand.New(rand.NewPCG(*churnSeed, uint64(i)+1))
	reference := []string{"warmPoolRef: {name: pool}", "sandboxTemplateRef: {name: base}"}[random.IntN(2)]
	object := w.object("SandboxClaim", fmt.Sprint("job-", i), spec(reference))
	if err := admin.Create(ctx, object); err != nil || keep {
		return err
	}
	switch random.IntN(5) {
	case 0:
	case 1:
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
	default:
		var claim extensions.SandboxClaim
		for deadline := time.Now().Add(2 * time.Minute); !has(claim.Status.Conditions, "Ready=True"); {
			time.Sleep(200 * time.Millisecond)
			if err := admin.Get(ctx, client.ObjectKeyFromObject(object), &claim); err != nil || time.Now().After(deadline) {
				return errors.Join(err, fmt.Errorf("claim %s is not Ready: %+v", object.GetName(), claim.Status))
			}
		}
	}
	return admin.Delete(ctx, object)
}

func TestChurnLosesAndSharesNothing(t *testing.T) {
	const size, keepEvery = 10, 25
	w, began := exclusive(t), time.Now()
	judge := newJudge(w, size)
	replicas := &fleet{world: w, random: rand.New(rand.NewPCG(*churnSeed, 0))}
	var started atomic.Int64
	tending, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() {
		for ; tending.Err() == nil; time.Sleep(20 * time.Millisecond) {
			replicas.tend(min(*churnKills, int(started.Load())*(*churnKills+1) / *churnClaims))
		}
	})
	w.template(quickPod)
	w.pool(size)
	w.warm(size)

	w.inParallel(*churnClaims, 12, func(i int) error {
		started.Add(1)
		return w.live(i, i%keepEvery == 0)
	})
	kept := 0
	for i := 0; i < *churnClaims; i, kept = i+keepEvery, kept+1 {
		name := fmt.Sprint("job-", i)
		w.equal("owner", ownership.Claim(w.served(name)).Name, name)
	}
	judge.onlyPoolAnd(kept)
	judge.releaseAll()
	stop()
	background.Wait()

	writes, failed := 0, 0
	for _, r := range slices.Concat(replicas.ended, replicas.alive) {
		r.kill()
		<-r.done
		writes, failed = writes+len(r.written()), failed+r.failed
	}
	w.equal("kills", replicas.kills, *churnKills)
	t.Logf("seed %d: %d claims, %d given a sandbox (%d warm), %d kills, %d of %d writes failed, largest pool %d of %d, in %v",
		*churnSeed, *churnClaims, len(judge.given), judge.warm, replicas.kills, failed, writes, judge.largest, size, time.Since(began).Round(time.Second))
}
