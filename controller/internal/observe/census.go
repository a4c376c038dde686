package observe

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
)

// maxPools bounds the series that users can cause. The largest pools get them.
const maxPools = 1000

var (
	claimsDesc    = prometheus.NewDesc("paddock_claims", "Claims, by state.", []string{"state"}, nil)
	sandboxesDesc = prometheus.NewDesc("paddock_sandboxes", "Sandboxes, spares included, by state.", []string{"state"}, nil)
	// Prometheus uses the label `namespace` for the controller's own.
	poolSizeDesc = prometheus.NewDesc("paddock_pool_size", "Spares that a pool should have.",
		[]string{"pool_namespace", "pool"}, nil)
	poolReadyDesc = prometheus.NewDesc("paddock_pool_ready", "Spares that a pool has Ready.", []string{"pool_namespace", "pool"}, nil)
)

// Census counts the cache's objects at each scrape. Only the leader reports, so sums over replicas are right.
type Census struct {
	Cache   client.Reader
	Elected <-chan struct{}
}

// Describe implements prometheus.Collector.
func (c Census) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{claimsDesc, sandboxesDesc, poolSizeDesc, poolReadyDesc} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (c Census) Collect(out chan<- prometheus.Metric) {
	select {
	case <-c.Elected:
	default:
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var claims extensions.SandboxClaimList
	var sandboxes agents.SandboxList
	var pools extensions.SandboxWarmPoolList
	for _, list := range []client.ObjectList{&claims, &sandboxes, &pools} {
		if err := c.Cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			out <- prometheus.NewInvalidMetric(claimsDesc, err)
			return
		}
	}
	gauge := func(desc *prometheus.Desc, value int32, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}

	claimsIn, sandboxesIn := map[string]int32{}, map[string]int32{}
	for i := range claims.Items {
		claimsIn[sandboxstate.Of(claims.Items[i].Status.Conditions)]++
	}
	for i := range sandboxes.Items {
		if sandbox := &sandboxes.Items[i]; ownership.AliasOf(sandbox) == "" {
			sandboxesIn[sandboxstate.Of(sandbox.Status.Conditions)]++
		}
	}
	for _, name := range sandboxstate.All {
		gauge(claimsDesc, claimsIn[name], name)
		gauge(sandboxesDesc, sandboxesIn[name], name)
	}

	size := func(pool extensions.SandboxWarmPool) int32 { return ptr.Deref(pool.Spec.Replicas, 1) }
	slices.SortFunc(pools.Items, func(a, b extensions.SandboxWarmPool) int {
		return cmp.Or(cmp.Compare(size(b), size(a)), cmp.Compare(a.UID, b.UID))
	})
	for _, pool := range pools.Items[:min(len(pools.Items), maxPools)] {
		gauge(poolSizeDesc, size(pool), pool.Namespace, pool.Name)
		gauge(poolReadyDesc, pool.Status.ReadyReplicas, pool.Namespace, pool.Name)
	}
}
