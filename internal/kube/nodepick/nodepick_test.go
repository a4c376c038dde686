package nodepick

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestASampleMissesNoKindOfNodeThatItHasRoomFor(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		nodes, kinds := make([]corev1.Node, random.IntN(60)), map[string]bool{}
		for i := range nodes {
			// Most nodes are of the first kind.
			pool := fmt.Sprint(random.IntN(1+random.IntN(6)) / 2)
			nodes[i].Name, nodes[i].Labels, kinds[pool] = fmt.Sprint(pool, "-", i), map[string]string{"karpenter.sh/nodepool": pool}, true
		}
		limit := 1 + random.IntN(10)
		sample, sampled := Sample(nodes, limit), map[string]bool{}
		for _, name := range sample {
			sampled[strings.Split(name, "-")[0]] = true
		}
		if len(slices.Compact(sample)) != min(limit, len(nodes)) || len(sampled) != min(limit, len(kinds)) {
			t.Fatalf("%d of %d nodes in %d kinds gave %v", limit, len(nodes), len(kinds), sample)
		}
	}
}
