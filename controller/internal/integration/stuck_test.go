package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
)

const unschedulable = `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: Insufficient cpu}]`

func (w *world) proceeds(claim string) {
	w.Helper()
	w.equal("still stuck", has(w.claimIs(claim, "Ready=True").Status.Conditions, "Stuck=True"), false)
}

func TestClaimNamesWhatHoldsItsPodBack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ reason, status, detail string }{
		{api.ReasonImageUnavailable, `containerStatuses: [{name: main, image: manual, state: {waiting: {reason: ErrImagePull, message: no such tag}}}]`, "no such tag"},
		{api.ReasonStartFailed, `containerStatuses: [{name: main, state: {waiting: {reason: CreateContainerConfigError, message: no secret}}}]`, "no secret"},
		{api.ReasonUnschedulable, unschedulable, "Insufficient cpu"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			w := shared(t)
			w.template(manualPod)
			w.coldClaim("job")
			w.report("job", c.status)
			w.stuck("job", c.reason, c.detail)
			w.runPod("job")
			w.proceeds("job")
		})
	}
}

func TestClaimNamesWhatTheKubeletSaysOnlyInAnEvent(t *testing.T) {
	w := shared(t)
	w.template(manualPod)
	w.coldClaim("job")
	pod := await[corev1.Pod](w, "job")
	w.must(schedule(pod))
	w.create("Event", "failure", fmt.Sprintf(`type: Warning, reason: FailedCreatePodSandBox, message: no runtime for runsc,
		involvedObject: {kind: Pod, namespace: %s, name: job, uid: %s}`, w.namespace, pod.UID))
	w.stuck("job", api.ReasonStartFailed, "no runtime for runsc")
	w.runPod("job")
	w.proceeds("job")
}

func TestClaimNamesAMissingRuntimeClass(t *testing.T) {
	w := shared(t)
	w.template(`podTemplate: {spec: {runtimeClassName: late, containers: [{name: main, image: app}]}}`)
	w.coldClaim("job")
	w.stuck("job", api.ReasonRuntimeClassMissing, `"late"`)
	w.must(admin.Create(ctx, &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "late"}, Handler: "other"}))
	w.proceeds("job")
}

func TestClaimAndPoolNameAQuotaAndBackOff(t *testing.T) {
	w := shared(t)
	w.fillQuota()
	w.template(plainPod)
	w.pool(1)
	w.warned("pool", api.ReasonQuotaExceeded)
	w.claim("job")
	w.stuck("job", api.ReasonQuotaExceeded, "exceeded quota")
	w.settle() // only retries that back off leave such a gap
	w.remove("ResourceQuota", "none")
	w.proceeds("job")
}

func TestClaimNamesAMissingPoolOrTemplate(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.create("SandboxClaim", "job", spec(w.either("sandboxTemplateRef: {name: base}, warmpool: pool", "warmPoolRef: {name: pool}")))
		w.stuck("job", api.ReasonWarmPoolNotFound, `"pool"`)
		w.pool(0)
		w.stuck("job", api.ReasonTemplateNotFound, `"base"`)
		w.claimIs("job", "Ready=False/TemplateNotFound")
		w.template(plainPod)
		w.proceeds("job")
	})
}

func TestClaimLeavesASandboxOfItsNameAlone(t *testing.T) {
	w := shared(t)
	w.template(plainPod)
	w.sandbox("job", secondPod)
	w.coldClaim("job")
	w.stuck("job", api.ReasonNameTaken, `"job"`)
	w.claimIs("job", "Ready=False/AdoptionConflict")
	w.remove("Sandbox", "job")
	w.equal("image", image(w.served("job")), "app:1")
}

func TestSchemaRefusesWithTheCause(t *testing.T) {
	inBothVersions(t, func(w *world) {
		const pool, disk = "warmPoolRef: {name: a}, ", "{metadata: {name: a}, spec: {}}"
		for _, c := range []struct{ kind, spec, cause string }{
			{"Sandbox", "", "podTemplate"},
			{"Sandbox", plainPod + ", replicas: 2", "replicas"},
			{"Sandbox", plainPod + ", operatingMode: Paused", "operatingMode"},
			{"Sandbox", plainPod + ", shutdownPolicy: DeleteForeground", "shutdownPolicy"},
			{"Sandbox", plainPod + ", shutdownTime: tomorrow", "shutdownTime"},
			{"Sandbox", plainPod + ", volumeClaimTemplates: [" + disk + ", " + disk + "]", "same metadata.name"},
			{"SandboxTemplate", plainPod + ", envVarsInjectionPolicy: Always", "envVarsInjectionPolicy"},
			{"SandboxClaim", "", "exactly one"},
			{"SandboxClaim", pool + "sandboxTemplateRef: {name: b}", "exactly one"},
			{"SandboxClaim", pool + "warmpool: none", "warmpool goes with"},
			{"SandboxClaim", pool + "lifecycle: {ttlSecondsAfterFinished: -1}", "ttlSecondsAfterFinished"},
			{"SandboxClaim", pool + "volumeClaimTemplates: [{metadata: {name: ''}, spec: {}}]", "metadata.name"},
			{"SandboxWarmPool", "sandboxTemplateRef: {}", "set name"},
			{"SandboxWarmPool", "sandboxTemplateRef: {name: a}, replicas: -1", "replicas"},
		} {
			if err := admin.Create(ctx, w.object(c.kind, "bad", spec(c.spec))); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), c.cause) {
				w.Errorf("%s {%s}: got %v, want a refusal with %q", c.kind, c.spec, err, c.cause)
			}
		}
	})
}

func TestARefusedPoolDoesNotTryAgainAtEveryEvent(t *testing.T) {
	const size = 8
	w := shared(t)
	w.create("ResourceQuota", "none", spec(`hard: {count/sandboxes.agents.x-k8s.io: "0"}`))
	quota := await[corev1.ResourceQuota](w, "none")
	quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: quota.Spec.Hard}
	w.must(admin.Status().Update(ctx, quota))
	w.eventually(func() error {
		return unless(apierrors.IsForbidden(admin.Create(ctx, w.object("Sandbox", "probe", spec(plainPod)), client.DryRunAll)), "the quota is not in force")
	})
	w.template(plainPod)
	began := time.Now()
	w.pool(size)
	w.warned("pool", api.ReasonQuotaExceeded)
	for range 10 {
		w.poke("SandboxWarmPool", "pool")
	}
	if tries := len(w.writes("POST", "/sandboxes")); tries > size+1+int(time.Since(began).Seconds()) {
		t.Errorf("%d tries in %v", tries, time.Since(began))
	}
	w.remove("ResourceQuota", "none")
	w.warm(size)
}
