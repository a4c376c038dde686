package integration

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// alert reports as the sandbox's node would, and returns the controller's answer.
func (w *world) alert(sandbox *agents.Sandbox, priority v1alpha1.Priority, edits ...func(*v1alpha1.SandboxAlertSpec)) *v1alpha1.SandboxAlert {
	w.Helper()
	pod := await[corev1.Pod](w, sandbox.Name)
	alert := &v1alpha1.SandboxAlert{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, GenerateName: "alert-"}, Spec: v1alpha1.SandboxAlertSpec{
		SandboxName: sandbox.Name, SandboxUID: sandbox.UID, PodName: pod.Name, PodUID: pod.UID, NodeName: pod.Spec.NodeName,
		Time: metav1.NowMicro(), Source: v1alpha1.SourceGVisor, Rule: "rule", Priority: priority,
	}}
	for _, edit := range edits {
		edit(&alert.Spec)
	}
	w.must(admin.Create(ctx, alert))
	return await(w, alert.Name, func(a *v1alpha1.SandboxAlert) bool { return a.Status.Response != "" })
}

func TestQuarantineOutlastsExpiryUntilEveryAlertIsReleased(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec("onAlert: {response: Quarantine, minPriority: Error}"))
	w.template(plainPod, volume)
	w.coldClaim("job")
	box := w.served("job")
	pod := await[corev1.Pod](w, "job")
	for what, alert := range map[string]*v1alpha1.SandboxAlert{
		"a low priority":     w.alert(box, v1alpha1.PriorityWarning),
		"another node":       w.alert(box, v1alpha1.PriorityError, func(s *v1alpha1.SandboxAlertSpec) { s.NodeName = "another" }),
		"an earlier sandbox": w.alert(box, v1alpha1.PriorityError, func(s *v1alpha1.SandboxAlertSpec) { s.SandboxUID = "earlier" }),
	} {
		w.equal(what, alert.Status.Response, v1alpha1.ResponseRecord)
	}
	w.warned("job", "Alert")

	// The pod lingers, so that a second alert can be about it.
	w.patch("Pod", "job", "metadata: {finalizers: [example.com/hold]}")
	first, second := w.alert(box, v1alpha1.PriorityError), w.alert(box, v1alpha1.PriorityEmergency)
	w.equal("claim", first.Status.ClaimName, "job")
	await(w, "job", func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil && *p.DeletionGracePeriodSeconds <= 1 })
	w.patch("Pod", "job", "metadata: {finalizers: null}")
	w.gone("Pod", "job")
	w.claimIs("job", "Ready=False/Quarantined", "Quarantined=True", "Lost=True/FilesLost")

	w.patch("SandboxClaim", "job", spec("lifecycle: {shutdownPolicy: Delete, shutdownTime: "+in(-time.Minute)+"}"))
	w.must(admin.Delete(ctx, first))
	w.settle()
	w.equal("claim, volume, pod", []bool{w.exists("SandboxClaim", "job"), w.exists("PersistentVolumeClaim", "data-job"), w.exists("Pod", "job")}, []bool{true, true, false})

	w.patch("SandboxClaim", "job", spec("lifecycle: null"))
	second.Released = true
	w.must(admin.Update(ctx, second))
	w.claimIs("job", "Ready=True")
	w.equal("same pod", await[corev1.Pod](w, "job").UID == pod.UID, false)
}

func TestQuarantinedSpareIsNeverHandedOut(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec("onAlert: {response: Quarantine}"))
	w.template(plainPod)
	w.pool(1)
	spare := w.warm(1)[0]
	w.alert(&spare, v1alpha1.PriorityCritical)
	w.sandboxIs(spare.Name, "Quarantined=True")
	w.claim("job")
	w.equal("the claim's sandbox", w.served("job").Name, "job")
	w.scale("SandboxWarmPool", "pool", 0)
	w.settle()
	w.equal("the spare is kept", w.exists("Sandbox", spare.Name), true)
}

func TestDeleteResponseRemovesTheClaim(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec("onAlert: {response: Delete}"))
	// A policy that is missing must not be a way out.
	w.create("SandboxTemplate", "base", "metadata: {annotations: {paddock.dev/policy: missing}}, "+spec(plainPod))
	w.coldClaim("job")
	w.equal("response", w.alert(w.served("job"), v1alpha1.PriorityCritical).Status.Response, v1alpha1.ResponseDelete)
	for _, kind := range []string{"SandboxClaim", "Sandbox", "Pod"} {
		w.gone(kind, "job")
	}
}

func TestNoisePushesOutOnlyNoise(t *testing.T) {
	w := exclusive(t)
	w.start(faults{})
	w.sandbox("box", plainPod)
	grave := w.alert(w.sandboxIs("box", "Ready=True"), v1alpha1.PriorityCritical)
	for i := range 1005 {
		noise := &v1alpha1.SandboxAlert{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: fmt.Sprint("noise-", i)}, Spec: grave.Spec}
		noise.Spec.SandboxName, noise.Spec.Priority, noise.Spec.Time = "gone", v1alpha1.PriorityNotice, metav1.NowMicro()
		w.must(admin.Create(ctx, noise))
	}
	w.eventually(func() error {
		var list v1alpha1.SandboxAlertList
		w.must(admin.List(ctx, &list, client.InNamespace(w.namespace)))
		return unless(len(list.Items) == 1000 && list.Items[0].Name == grave.Name && list.Items[1].Name != "noise-0", "%d alerts, from %s", len(list.Items), list.Items[0].Name)
	})
}
