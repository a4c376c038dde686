package queue

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/builder/internal/job"
)

func TestEveryBuildRunsAloneInItsPlaceAndInItsTemplatesOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(21, 1))
	for range 200 {
		var builds []*v1alpha1.SandboxBuild
		for i := range random.IntN(30) {
			build := &v1alpha1.SandboxBuild{Spec: v1alpha1.SandboxBuildSpec{Template: fmt.Sprint(random.IntN(4))}}
			build.Namespace, build.UID = fmt.Sprint(random.IntN(3)), types.UID(fmt.Sprint(i))
			builds = append(builds, build)
		}
		taken, most := map[types.UID]place{}, 1+random.IntN(6)
		for len(builds) > 0 {
			for build, p := range assign(builds, taken, most) {
				for _, other := range taken {
					if other.namespace == p.namespace && other.slot == p.slot {
						t.Fatalf("%v and %v share a slot", p, other)
					}
				}
				first := builds[slices.IndexFunc(builds, func(b *v1alpha1.SandboxBuild) bool {
					return b.Namespace == p.namespace && b.Spec.Template == p.template
				})]
				if taken[build.UID] = p; first != build || p.slot >= job.Slots || len(taken) > most {
					t.Fatalf("%s got %v before %s, with %d of %d running", build.UID, p, first.UID, len(taken), most)
				}
			}
			if len(taken) == 0 {
				t.Fatal("builds wait, and none runs")
			}
			if i := random.IntN(len(builds)); taken[builds[i].UID] != (place{}) {
				delete(taken, builds[i].UID)
				builds = slices.Delete(builds, i, i+1)
			}
		}
	}
}
