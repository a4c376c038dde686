package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// fillQuota has the namespace refuse every new pod, until the ResourceQuota "none" is removed.
func (w *world) fillQuota() {
	w.create("ResourceQuota", "none", spec(`hard: {pods: "0"}`))
	quota := await[corev1.ResourceQuota](w, "none")
	quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: quota.Spec.Hard}
	w.must(admin.Status().Update(ctx, quota))
	w.eventually(func() error {
		return unless(apierrors.IsForbidden(admin.Create(ctx, w.object("Pod", "probe", otherPod), client.DryRunAll)), "the quota is not in force")
	})
}

func (w *world) podCount(n int) []corev1.Pod {
	w.Helper()
	w.eventually(func() error { return unless(len(w.pods()) >= n, "%d pods, want %d", len(w.pods()), n) })
	w.settle()
	pods := w.pods()
	w.equal("pods", len(pods), n)
	return pods
}

func TestStartsWaitForTheirNodeButNotForSparesOrOtherNamespaces(t *testing.T) {
	w := exclusive(t)
	w.start(faults{})
	// Pods stop counting with age, and no part of this test should depend on how quickly it runs.
	w.controller.clock.ahead.Store(int64(-time.Hour))
	w.template(manualPod)
	w.pool(20)
	pods := w.podCount(8)
	w.runPod(pods[0].Name)
	w.runPod(pods[1].Name)
	w.podCount(10)

	w.sandbox("wanted", plainPod)
	w.sandboxIs("wanted", "Ready=True")
	neighbour := newWorld(t)
	neighbour.template(plainPod)
	neighbour.pool(12)
	neighbour.warm(12)

	w.controller.clock.ahead.Store(int64(time.Hour))
	w.podCount(21)
}

func TestANamespaceKeepsFewPodsInTheSchedulersQueue(t *testing.T) {
	w := exclusive(t)
	w.start(faults{})
	w.controller.clock.ahead.Store(int64(-time.Hour))
	node := w.node()
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("64")}
	w.must(admin.Status().Update(ctx, node))
	w.template(`podTemplate: {spec: {nodeSelector: {node: ` + node.Name + `}, containers: [{name: main, image: manual}]}}`)
	w.pool(20)
	for _, pod := range w.podCount(8)[:3] {
		w.must(schedule(&pod))
	}
	w.podCount(11)
}

// crowded returns a world with the claims "older" and "job", which can be saved. "job" was used longest ago.
func crowded(t *testing.T, policy string) *world {
	w := exclusive(t)
	w.start(faults{}, "--file-sleep")
	w.create("SandboxPolicy", "default", spec(policy))
	w.guestTemplate(w.node())
	for _, name := range []string{"older", "job"} {
		w.coldClaim(name)
		w.served(name)
		await(w, name, func(s *agents.Sandbox) bool { return s.Annotations[api.AnnotationIdleTimeout] != "" })
	}
	w.use("older")
	return w
}

// use does what a router does for a request.
func (w *world) use(sandbox string) {
	w.patch("Sandbox", sandbox, fmt.Sprintf("metadata: {annotations: {%s: %q}}", api.AnnotationActiveUntil, w.controller.clock.Now().Format(time.RFC3339Nano)))
}

func TestTheLeastRecentlyUsedSleepsToMakeRoom(t *testing.T) {
	w := crowded(t, "maxAwake: 2")
	w.pool(1)
	spare := w.warm(1)[0]
	w.claim("new")
	w.says(w.claimIs("new", "Ready=False/DependenciesNotReady").Status.Conditions, api.ConditionReady, "allows 2 sandboxes awake")
	w.claimIs("job", "Phase=True/FallingAsleep")
	w.equal("the new claim has a pod before there is room", w.exists("Pod", "new"), false)
	w.answerSave("")
	w.equal("the spare was taken past the limit", w.served("new").UID == spare.UID, false)
	w.settle()
	w.claimIs("job", "Phase=True/Asleep", "FilesKept=True/Saved")
	w.claimIs("older", "Ready=True")
}

func TestASandboxThatMadeRoomIsNotHurriedAfterItsWake(t *testing.T) {
	w := crowded(t, "maxAwake: 2")
	w.coldClaim("new")
	w.claimIs("job", "Phase=True/FallingAsleep")
	w.answerSave("")
	w.served("new")
	w.claimIs("job", "Phase=True/Asleep")
	w.patch("SandboxPolicy", "default", spec("maxAwake: 5"))
	w.use("job")
	w.answerRestore()
	w.claimIs("job", "Ready=True")
	w.settle()
	w.equal("the idle timeout after the wake", w.sandboxIs("job").Annotations[api.AnnotationIdleTimeout], "1m0s")
}

func TestNoRoomIsMadeAtThePriceOfAProcess(t *testing.T) {
	w := crowded(t, "maxAwake: 2, suspendMode: Files")
	w.controller.activity.Store(&guestwire.Activity{Processes: 1, Commands: []string{"train"}})
	w.coldClaim("new")
	w.claimIs("job", "Ready=True", "KeptAwake=True/ProcessesRunning")
	w.skip(2*time.Minute, "new")
	w.stuck("new", api.ReasonTooManyAwake, "maxAwake")
	w.equal("saves", w.writes("POST", "/sandboxsnapshots"), []string{})
	w.patch("SandboxPolicy", "default", spec("maxAwake: 3"))
	w.served("new")
}

func TestALowerLimitPutsSandboxesToSleep(t *testing.T) {
	w := crowded(t, "maxAwake: 2")
	w.skip(2*time.Minute, "job")
	w.patch("SandboxPolicy", "default", spec("maxAwake: 1"))
	asleep := w.sandboxIs("job", "Phase=True/FallingAsleep")
	w.equal("the timeout of a sandbox that had long been idle", asleep.Annotations[api.AnnotationIdleTimeout], "1m0s")
}

func TestAFullQuotaPutsOneIdleSandboxToSleep(t *testing.T) {
	w := crowded(t, "idleTimeout: 1h")
	w.fillQuota()
	w.coldClaim("new")
	w.claimIs("job", "Phase=True/FallingAsleep")
	w.equal("the new claim is stuck while room is being made", has(w.claimIs("new").Status.Conditions, "Stuck=True"), false)
	w.remove("ResourceQuota", "none")
	w.answerSave("")
	w.served("new")
	w.settle()
	w.claimIs("older", "Ready=True")
}

func TestAPoolGrowsWithItsClaimsAndComesBackToRest(t *testing.T) {
	w := exclusive(t)
	w.start(faults{})
	w.template(plainPod)
	w.create("SandboxWarmPool", "pool", "metadata: {annotations: {"+api.AnnotationMaxReplicas+`: "3"}}, `+spec("replicas: 0, sandboxTemplateRef: {name: base}"))
	w.settle()
	w.equal("members at rest", len(w.sandboxes()), 0)
	w.inParallel(10, 10, func(i int) error {
		return admin.Create(ctx, w.object("SandboxClaim", fmt.Sprint("job-", i), spec("warmPoolRef: {name: pool}")))
	})
	w.served("job-0")
	w.warm(3)
	w.restart(faults{})
	w.settle()
	w.warm(3)
	for _, size := range []int{2, 1, 0} {
		w.controller.clock.ahead.Add(int64(time.Hour))
		w.poke("SandboxWarmPool", "pool")
		w.warm(size)
	}
	w.equal("writes to the pool's spec", slices.DeleteFunc(w.writes("/sandboxwarmpools/"), isStatusWrite), []string{})

	w.patch("SandboxWarmPool", "pool", "metadata: {annotations: {"+api.AnnotationMaxReplicas+": many}}")
	w.warned("pool", api.ReasonInvalidConfiguration)
}

func isStatusWrite(write string) bool { return strings.HasSuffix(write, "/status") }
