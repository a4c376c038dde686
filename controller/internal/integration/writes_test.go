package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

func TestWarmClaimIsReadyAfterTwoWrites(t *testing.T) {
	w := exclusive(t)
	// Work that follows from the first write waits for the watch, and so cannot slip in before the second.
	w.start(faults{lag: time.Second, lagging: "/sandboxes"})
	w.template(plainPod)
	w.pool(1)
	spare := w.warm(1)[0].Name
	w.settle()
	before := len(w.writes())
	var first atomic.Pointer[extensions.SandboxClaim]
	w.observe(&extensions.SandboxClaimList{}, func(object client.Object, _ bool) {
		if claim := object.(*extensions.SandboxClaim); len(claim.Status.Conditions) > 0 {
			first.CompareAndSwap(nil, claim)
		}
	})
	w.claim("job", claimMetadata)
	w.eventually(func() error { return unless(first.Load() != nil, "the claim has no status") })
	w.equal("the first status is Ready", has(first.Load().Status.Conditions, "Ready=True"), true)
	w.equal("writes", w.writes()[before:before+2], []string{
		"PUT /apis/agents.x-k8s.io/v1beta1/namespaces/" + w.namespace + "/sandboxes/" + spare,
		"PUT /apis/extensions.agents.x-k8s.io/v1beta1/namespaces/" + w.namespace + "/sandboxclaims/job/status",
	})
}

func isBind(write string) bool {
	return strings.HasPrefix(write, "PUT ") && strings.Contains(write, "/sandboxes/") && !strings.HasSuffix(write, "/status")
}

func TestNothingIsStartedInANamespaceThatIsBeingDeleted(t *testing.T) {
	w := exclusive(t)
	w.start(faults{})
	w.sandbox("box", plainPod)
	w.sandboxIs("box", "Ready=True")
	w.remove("Namespace", w.namespace)
	w.settle()
	before := len(w.writes())
	w.remove("Pod", "box")
	w.settle()
	w.equal("writes", w.writes()[before:], []string{})
}

func TestBindWhoseAnswerIsLostTakesNoSecondSpare(t *testing.T) {
	w, lost := exclusive(t), false
	w.start(faults{lag: 500 * time.Millisecond, lagging: "/sandboxes", loseAnswer: func(write string) bool {
		first := !lost && isBind(write)
		lost = lost || first
		return first
	}})
	w.template(plainPod)
	w.pool(2)
	w.warm(2)
	w.claim("job")
	w.equal("launch", launchType(w.served("job")), "warm")
	w.equal("binds", len(slices.DeleteFunc(w.writes(w.namespace), func(write string) bool { return !isBind(write) })), 1)
}

func TestAtRestOnlyTheLeaseIsWritten(t *testing.T) {
	w := exclusive(t)
	w.start(faults{})
	warmAlphaClaim(w)
	w.claim("cold", "warmpool: none", claimMetadata)
	w.claim("expired", "lifecycle: {shutdownTime: "+in(-time.Hour)+"}")
	w.create("SandboxTemplate", "open", spec(plainPod, "networkPolicy: {ingress: [{ports: [{port: 80}]}], egress: []}"))
	w.sandbox("bare", `podTemplate: {spec: {containers: [{name: main, image: app, ports: [{containerPort: 80}]}]}}`, volume)
	w.sandbox("suspended", plainPod, volume, "replicas: 0", "persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain}")
	w.sandbox("ended", plainPod, "shutdownTime: "+in(-time.Hour))
	w.sandbox("finished", plainPod)
	w.sandboxIs("finished", "Ready=True")
	w.report("finished", "phase: Succeeded")
	for name, state := range map[string]string{
		"job": "Ready=True", "cold": "Ready=True", "bare": "Ready=True", "suspended": "Suspended=True", "ended": "Ready=False", "finished": "Finished=True",
	} {
		w.sandboxIs(name, state)
	}
	for _, name := range []string{"job", "cold"} {
		await(w, name, func(c *extensions.SandboxClaim) bool { return c.Annotations[api.AnnotationFirstObserved] != "" })
	}
	w.warm(1)
	w.settle()

	// A new leader goes over every object, so it shows any pass that would write.
	w.restart(faults{})
	witness := newWorld(t)
	witness.template(plainPod)
	witness.coldClaim("job")
	witness.served("job")
	w.settle()
	w.equal("writes", w.writes(), []string{})
}

func TestStandbyWritesNothingAndThenTakesOver(t *testing.T) {
	w := exclusive(t)
	leader := w.start(faults{}, "--lease-duration=10s")
	w.template(plainPod)
	w.pool(1)
	w.warm(1)
	standby := w.start(faults{}, "--lease-duration=10s")
	w.claim("first")
	first := w.served("first")
	spare := w.warm(1)[0]
	w.equal("the standby's writes", standby.written(), []string{})
	leader.stop()
	w.claim("second")
	w.equal("sandboxes", []types.UID{w.served("first").UID, w.served("second").UID}, []types.UID{first.UID, spare.UID})
}

func TestBurstOfClaimsSurvivesLagAndARestart(t *testing.T) {
	w, trouble := exclusive(t), faults{lag: 300 * time.Millisecond}
	judge := newJudge(w, 10)
	w.start(trouble)
	w.template(quickPod)
	w.pool(10)
	w.warm(10)
	w.inParallel(50, 50, func(i int) error {
		if i == 25 {
			w.restart(trouble)
		}
		return admin.Create(ctx, w.object("SandboxClaim", fmt.Sprint("job-", i), spec("warmPoolRef: {name: pool}")))
	})
	distinct := map[types.UID]bool{}
	for i := range 50 {
		distinct[w.served(fmt.Sprint("job-", i)).UID] = true
	}
	w.equal("sandboxes", len(distinct), 50)
	judge.onlyPoolAnd(50)
	judge.releaseAll()
}

func TestSpareTakenBehindTheCachesBackIsNeitherBoundNorDeleted(t *testing.T) {
	w := exclusive(t)
	w.start(faults{lag: 1500 * time.Millisecond, lagging: "/sandboxes"})
	w.template(plainPod)
	w.pool(1)
	taken := "metadata: {" + ownedBy(w.create("ConfigMap", "other", "")) + "}"
	spare := w.warm(1)[0]
	w.patch("Sandbox", spare.Name, taken)
	w.claim("job")
	w.equal("the claim got the taken spare", w.served("job").UID == spare.UID, false)

	spare = w.warm(1)[0]
	w.patch("Sandbox", spare.Name, taken)
	w.scale("SandboxWarmPool", "pool", 0)
	await(w, "pool", func(p *extensions.SandboxWarmPool) bool { return p.Status.Replicas == 0 })
	w.equal("the taken spare exists", w.exists("Sandbox", spare.Name), true)
}
