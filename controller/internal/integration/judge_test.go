package integration

import (
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// quickPod spares the kubelet a write at each end of a pod's life.
const quickPod = `podTemplate: {spec: {nodeName: node, terminationGracePeriodSeconds: 0, containers: [{name: main, image: app}]}}`

// judge follows every version of every claim and Sandbox, on watches of its own.
type judge struct {
	*world
	size int
	stop []func()

	// From the Sandboxes' watch.
	holder  map[types.UID]types.UID
	spares  map[types.UID]bool
	largest int
	// From the claims' watch.
	given map[types.UID]string
	taker map[string]types.UID
	warm  int
}

func newJudge(w *world, size int) *judge {
	j := &judge{
		world: w, size: size, holder: map[types.UID]types.UID{}, spares: map[types.UID]bool{},
		given: map[types.UID]string{}, taker: map[string]types.UID{},
	}
	j.stop = []func(){w.observe(&agents.SandboxList{}, j.seeSandbox), w.observe(&extensions.SandboxClaimList{}, j.seeClaim)}
	return j
}

func (j *judge) seeSandbox(sandbox client.Object, deleted bool) {
	uid, claim := sandbox.GetUID(), ownership.Claim(sandbox)
	if holder, held := j.holder[uid]; held && (claim == nil || claim.UID != holder) {
		j.Errorf("Sandbox %s left claim %s for %v", sandbox.GetName(), holder, sandbox.GetOwnerReferences())
	}
	if claim != nil {
		j.holder[uid] = claim.UID
	}
	if delete(j.spares, uid); !deleted && ownership.Pool(sandbox) != nil {
		j.spares[uid] = true
	}
	if len(j.spares) > max(j.size, j.largest) {
		j.Errorf("the pool of %d has %d members", j.size, len(j.spares))
	}
	j.largest = max(j.largest, len(j.spares))
}

func (j *judge) seeClaim(object client.Object, _ bool) {
	claim := object.(*extensions.SandboxClaim)
	name := claim.Status.Sandbox.Name
	before, known := j.given[claim.UID]
	if known && name != before {
		j.Errorf("claim %s changed from %q to %q", claim.Name, before, name)
	}
	if has(claim.Status.Conditions, "Stuck=True") {
		j.Errorf("claim %s is stuck with nothing wrong: %v", claim.Name, claim.Status.Conditions)
	}
	if known || name == "" {
		return
	}
	if other, taken := j.taker[name]; taken {
		j.Errorf("Sandbox %s was given to %s and to %s", name, other, claim.UID)
	}
	j.given[claim.UID], j.taker[name] = name, claim.UID
	if name != claim.Name {
		j.warm++
	}
}

// onlyPoolAnd waits until nothing exists but a full pool and the sandboxes of n claims.
func (j *judge) onlyPoolAnd(n int) {
	j.Helper()
	j.eventually(func() error {
		var pods corev1.PodList
		j.must(admin.List(ctx, &pods, client.InNamespace(j.namespace)))
		real := slices.DeleteFunc(j.sandboxes(), func(s agents.Sandbox) bool { return n > 0 && ownership.AliasOf(&s) != "" })
		return unless(len(real) == j.size+n && len(pods.Items) == j.size+n, "%d sandboxes and %d pods, want %d", len(real), len(pods.Items), j.size+n)
	})
	j.members(j.size, "Ready=True")
}

// releaseAll deletes the claims, checks that nothing leaks, and ends the watches and the pool.
func (j *judge) releaseAll() {
	j.Helper()
	j.must(admin.DeleteAllOf(ctx, &extensions.SandboxClaim{}, client.InNamespace(j.namespace)))
	j.onlyPoolAnd(0)
	for _, stop := range j.stop {
		stop()
	}
	j.remove("SandboxWarmPool", "pool")
}

func (w *world) inParallel(n, atOnce int, do func(i int) error) {
	w.Helper()
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	w.must(group.Wait())
}
