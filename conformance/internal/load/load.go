// Package load holds the profiles that need the cluster to themselves: latency and scale.
package load

import (
	"fmt"
	"slices"
	"time"

	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// Latency times warm claims.
var Latency = suite.Profile{Name: "latency", Cases: []suite.Case{{
	Name:      "warm-claim-p99",
	Behaviour: "Warm claims are Ready within the limit at the 99th percentile, while the pool refills.",
	Alone:     true,
	Fix:       "Check the load on the API server, etcd and the controller, and the round trip from here to the cluster.",
	Run:       timeWarmClaims,
}}}

// Scale claims and releases many sandboxes at once.
var Scale = suite.Profile{Name: "scale", OptIn: true, Cases: []suite.Case{{
	Name:      "claim-whole-pool",
	Behaviour: "A large pool fills, as many claims at once each get their own sandbox, and release leaves none.",
	Alone:     true,
	Fix:       "The nodes need room for twice --scale-size pods. Lower it, add nodes or raise --wait.",
	Run:       claimWholePool,
}}}

func timeWarmClaims(t *suite.T) {
	pool := fixture.Fill(t, fixture.Template(t, fixture.Idle(t)), t.Options.LatencyClaims)
	times := make([]time.Duration, t.Options.LatencyClaims)
	for i := range times {
		started := time.Now()
		sandbox, err := t.Cluster.SDK.Claim(t.Ctx, sdk.ClaimOptions{Namespace: pool.Namespace, Pool: pool.Name})
		times[i] = time.Since(started).Round(time.Microsecond)
		t.Must(err, "claim a sandbox")
		t.Expect(sandbox.Warm(), "every claim on a full pool to get a spare", "claim %d started cold", i+1)
	}
	p99 := percentile(times, 99)
	t.Measure("p50", percentile(times, 50))
	t.Measure("p99", p99)
	t.Expect(p99 < t.Options.LatencyLimit, fmt.Sprintf("a p99 under %s", t.Options.LatencyLimit), "%s, from %v", p99, times)
}

// percentile uses the nearest rank, so the 99th of fewer than 100 times is the slowest.
func percentile(times []time.Duration, percent int) time.Duration {
	return slices.Sorted(slices.Values(times))[(len(times)*percent+99)/100-1]
}

func claimWholePool(t *suite.T) {
	timed := func(name string, step func()) {
		started := time.Now()
		step()
		t.Measure(name, time.Since(started))
	}
	size := t.Options.ScaleSize
	template := fixture.Template(t, fixture.Idle(t))
	pool := fixture.Pool(template, size)
	t.Create(template, pool)
	timed("fill", func() { fixture.AwaitSpares(t, pool, size) })
	timed("claim and check", func() { fixture.Burst(t, pool, size) })
	timed("release", func() { fixture.ReleaseAll(t, pool) })
}
