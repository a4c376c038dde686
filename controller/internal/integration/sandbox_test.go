package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
)

func TestBareSandboxGetsAClosedPodAndAService(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.sandbox("box", `podTemplate: {metadata: {labels: {team: a}}, spec: {containers: [{name: main, image: manual, ports: [{containerPort: 80}]}]}}`)
		w.sandboxIs("box", "Ready=False/DependenciesNotReady", "Suspended=False/NotSuspended", "PodScheduled=Unknown/PodSchedulingUnknown")
		w.runPod("box")
		box := w.sandboxIs("box", "Ready=True/DependenciesReady", "PodScheduled=True/PodScheduled")
		pod, service := await[corev1.Pod](w, "box"), await[corev1.Service](w, "box")

		w.equal("defaults", []any{box.Spec.ShutdownPolicy, box.Spec.OperatingMode, *box.Spec.Replicas, box.Spec.FailedPodPolicy},
			[]any{agents.Retain, agents.ModeRunning, int32(1), agents.FailedPodRetain})
		w.equal("conditions", len(box.Status.Conditions), 6)
		w.equal("status", box.Status, agents.SandboxStatus{
			Conditions: box.Status.Conditions, Service: "box", ServiceFQDN: "box." + w.namespace + ".svc.cluster.local", Replicas: 1, NodeName: "node",
			PodIPs: []string{pod.Status.PodIP}, Selector: api.LabelNameHash + "=" + naming.Hash("box") + "," + api.LabelSandboxUID + "=" + string(box.UID),
		})
		w.equal("pod name", box.Annotations[api.AnnotationPodName], "box")
		w.equal("owned", metav1.IsControlledBy(pod, box) && metav1.IsControlledBy(service, box), true)
		w.equal("isolation", []any{*pod.Spec.RuntimeClassName, *pod.Spec.AutomountServiceAccountToken}, []any{"gvisor", false})
		w.equal("Service", []any{service.Spec.ClusterIP, service.Spec.Ports[0].Port}, []any{"None", int32(80)})
		w.equal("label", pod.Labels["team"], "a")

		w.patch("Sandbox", "box", spec(`podTemplate: {metadata: {labels: {team: null, tier: b}}, spec: {containers: [{name: main, image: other}]}}`))
		edited := await(w, "box", func(p *corev1.Pod) bool { return p.Labels["tier"] == "b" && p.Labels["team"] == "" })
		w.equal("the live pod", []any{edited.UID, edited.Spec.Containers[0].Image}, []any{pod.UID, manual})
	})
}

func TestServiceFollowsItsSwitch(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.template(plainPod)
		w.coldClaim("box")
		w.served("box")
		w.equal("a Service nobody asked for", w.exists("Service", "box"), false)
		w.patch("Sandbox", "box", spec("service: true"))
		await(w, "box", func(c *extensions.SandboxClaim) bool { return c.Status.Sandbox.ServiceFQDN != "" })
		w.patch("Sandbox", "box", spec("service: null"))
		await(w, "box", func(s *agents.Sandbox) bool { return s.Status.Conditions[0].ObservedGeneration == s.Generation })
		w.equal("the Service once unset", w.exists("Service", "box"), true)
		w.patch("Sandbox", "box", spec("service: false"))
		w.gone("Service", "box")
		await(w, "box", func(s *agents.Sandbox) bool { return s.Status.Service == "" })
	})
}

func TestSuspendKeepsVolumeAndServiceAndResumeUsesANewAddress(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.sandbox("box", plainPod, volume)
		before := w.sandboxIs("box", "Ready=True")
		data := await[corev1.PersistentVolumeClaim](w, "data-box")
		for _, set := range []func(replicas int){
			func(n int) { w.patch("Sandbox", "box", spec("replicas: "+strconv.Itoa(n))) },
			func(n int) { w.patch("Sandbox", "box", spec("operatingMode: "+[]string{"Suspended", "Running"}[n])) },
			func(n int) { w.scale("Sandbox", "box", n) },
		} {
			set(0)
			asleep := w.sandboxIs("box", "Suspended=True/PodTerminated", "Ready=False/SandboxSuspended", "PodScheduled=False/PodAbsent").Status
			w.equal("asleep", []any{len(asleep.PodIPs), asleep.NodeName, asleep.Replicas}, []any{0, "", int32(0)})
			w.equal("pod and Service", []bool{w.exists("Pod", "box"), w.exists("Service", "box")}, []bool{false, true})
			set(1)
			after, pod := w.sandboxIs("box", "Ready=True", "Suspended=False"), await[corev1.Pod](w, "box")
			w.equal("address", after.Status.PodIPs, []string{pod.Status.PodIP})
			w.equal("same address", slices.Equal(after.Status.PodIPs, before.Status.PodIPs), false)
			w.equal("mount", []string{pod.Spec.Volumes[0].Name, pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName}, []string{"data", "data-box"})
		}
		w.equal("volume", await[corev1.PersistentVolumeClaim](w, "data-box").UID, data.UID)
		w.equal("editing the volumes is invalid", apierrors.IsInvalid(w.tryPatch("Sandbox", "box", spec("volumeClaimTemplates: null"))), true)
	})
}

func TestVolumesGoWithTheirSandboxUnlessRetained(t *testing.T) {
	inBothVersions(t, func(w *world) {
		const retain = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain}"
		w.sandbox("plain", plainPod, volume)
		w.sandbox("kept", plainPod, volume, retain)
		for _, name := range []string{"kept", "plain"} {
			w.sandboxIs(name, "Ready=True")
			w.remove("Sandbox", name)
			w.gone("Pod", name)
		}
		w.gone("PersistentVolumeClaim", "data-plain")

		w.sandbox("kept", plainPod, volume)
		w.sandboxIs("kept", "Stuck=True/NameTaken")
		w.patch("PersistentVolumeClaim", "data-kept", `metadata: {labels: {agents.x-k8s.io/adoptable: "true"}}`)
		heir := w.sandboxIs("kept", "Ready=True")
		w.equal("adopted", metav1.IsControlledBy(await[corev1.PersistentVolumeClaim](w, "data-kept"), heir), true)
	})
}

func TestLongNamesWorkOrAreRefusedClearly(t *testing.T) {
	w, long := shared(t), strings.Repeat("n", 64)
	if err := admin.Create(ctx, w.object("Sandbox", long, spec(plainPod, "service: true"))); !strings.Contains(fmt.Sprint(err), "63 characters") {
		t.Errorf("got %v", err)
	}
	longest := strings.Repeat("n", 253)
	w.sandbox(longest, plainPod)
	w.sandboxIs(longest, "Ready=True")

	w.template(plainPod, "service: true")
	w.coldClaim(long)
	w.stuck(long, api.ReasonInvalidConfiguration, "63 characters")
	w.settle()
}

func TestServicesOfNamesWithOneHashSelectOnlyTheirOwnPod(t *testing.T) {
	w, names := shared(t), []string{"costarring", "liquid"}
	w.equal("hash", naming.Hash(names[0]), naming.Hash(names[1]))
	for _, name := range names {
		w.sandbox(name, plainPod)
		w.sandboxIs(name, "Ready=True")
	}
	for _, name := range names {
		var pods corev1.PodList
		w.must(admin.List(ctx, &pods, client.InNamespace(w.namespace), client.MatchingLabels(await[corev1.Service](w, name).Spec.Selector)))
		w.equal("selected", []any{len(pods.Items), pods.Items[0].Name}, []any{1, name})
	}
}

func TestGuestArrivesByEitherDelivery(t *testing.T) {
	for _, delivery := range []string{"image-volume", "init-container"} {
		t.Run(delivery, func(t *testing.T) {
			w := exclusive(t)
			w.start(faults{}, "--guest-delivery="+delivery)
			w.create("SandboxTemplate", "base", "metadata: {annotations: {paddock.dev/guest: inject}}, "+spec(plainPod))
			w.coldClaim("job")
			pod := await[corev1.Pod](w, w.served("job").Name).Spec
			mounted := slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Image != nil && v.Image.Reference == "guest:1" })
			copied := len(pod.InitContainers) == 1 && pod.InitContainers[0].Image == "guest:1"
			w.equal("mounted, copied", []bool{mounted, copied}, []bool{delivery == "image-volume", delivery == "init-container"})
			w.equal("PID 1", pod.Containers[0].Command[:2], []string{"/.paddock/paddock-guest", "serve"})
		})
	}
}
