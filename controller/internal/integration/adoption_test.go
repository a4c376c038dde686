package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
)

const otherPod = `spec: {containers: [{name: main, image: other}]}`

func ownedBy(owner client.Object) string {
	kind := owner.GetObjectKind().GroupVersionKind()
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]", kind.GroupVersion(), kind.Kind, owner.GetName(), owner.GetUID())
}

func TestBareSandboxOfAnotherOperatorRunsAndGoesWithItsOwner(t *testing.T) {
	w := shared(t)
	w.version = alpha
	w.create("Sandbox", "agent", "metadata: {"+ownedBy(w.create("ConfigMap", "owner", ""))+"}, "+spec(plainPod))
	w.equal("Service", w.sandboxIs("agent", "Ready=True").Status.Service, "agent")
	w.remove("ConfigMap", "owner")
	for _, kind := range []string{"Sandbox", "Pod", "Service"} {
		w.gone(kind, "agent")
	}
}

func TestPodsOfAnEarlierControllerAreKeptAndFenced(t *testing.T) {
	w := exclusive(t)
	w.version = alpha
	podOf, uids := map[string]string{"same": "same", "renamed": "pool-abcde"}, map[string]types.UID{}
	for name, pod := range podOf {
		box := w.create("Sandbox", name, "metadata: {annotations: {agents.x-k8s.io/pod-name: "+pod+"}}, "+spec(plainPod, volume))
		owned := "metadata: {" + ownedBy(box) + "}, "
		uids[name] = w.create("Pod", pod, owned+otherPod).GetUID()
		w.create("Service", name, owned+spec("clusterIP: None"))
		w.create("PersistentVolumeClaim", "data-"+name, owned+spec("accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"))
	}
	w.start(faults{})
	for name, podName := range podOf {
		box := w.sandboxIs(name, "Ready=True")
		pod := await(w, podName, func(p *corev1.Pod) bool { return p.Labels[api.LabelFence] == "default" })
		w.equal("pod", []any{pod.UID, box.Annotations[api.AnnotationPodName]}, []any{uids[name], podName})
		w.equal("selector", await[corev1.Service](w, name).Spec.Selector[api.LabelSandboxUID], pod.Labels[api.LabelSandboxUID])
	}
	w.equal("a second pod", w.exists("Pod", "renamed"), false)
	w.equal("deletions", w.writes("DELETE"), []string{})
	w.patch("Sandbox", "renamed", spec("replicas: 0"))
	w.gone("Pod", "pool-abcde")
}

func TestReservedKeysAndAForgedPodNameHaveNoEffect(t *testing.T) {
	w := shared(t)
	other := w.create("Pod", "other", `metadata: {labels: {agents.x-k8s.io/adoptable: "true"}}, `+otherPod)
	w.create("Sandbox", "box", "metadata: {annotations: {agents.x-k8s.io/pod-name: other}}, "+spec(`podTemplate: {
		metadata: {labels: {agents.x-k8s.io/sandbox-name-hash: x, agents.x-k8s.io/claim-uid: x}},
		spec: {containers: [{name: main, image: app}]}}`))
	box, pod := w.sandboxIs("box", "Ready=True"), await[corev1.Pod](w, "box")
	w.equal("labels", pod.Labels, map[string]string{
		api.LabelNameHash: naming.Hash("box"), api.LabelSandboxUID: string(box.UID), api.LabelSandbox: "true", api.LabelFence: "default",
	})
	w.equal("annotations", pod.Annotations, map[string]string{"dev.gvisor.flag.oci-seccomp": "true", "paddock.dev/fenced": "unchecked"})
	w.patch("Sandbox", "box", "metadata: {annotations: {agents.x-k8s.io/pod-name: other}}, "+spec("replicas: 0"))
	w.sandboxIs("box", "Suspended=True")
	w.equal("writes to the other pod", w.writes("/pods/other"), []string{})
	w.equal("the other pod", await[corev1.Pod](w, "other").UID, other.GetUID())
}

func TestPodOfTheSameNameIsTakenOverOnlyWhenLabelled(t *testing.T) {
	w := shared(t)
	other := w.create("Pod", "box", otherPod)
	w.sandbox("box", plainPod, "replicas: 0")
	w.sandboxIs("box", "Suspended=False/PodNotOwned")
	w.patch("Sandbox", "box", spec("replicas: 1"))
	w.sandboxIs("box", "Stuck=True/NameTaken")
	w.warned("box", api.ReasonNameTaken)
	w.patch("Pod", "box", `metadata: {labels: {agents.x-k8s.io/adoptable: "true"}}`)
	box := w.sandboxIs("box", "Ready=True")
	w.equal("pod", await(w, "box", func(p *corev1.Pod) bool { return metav1.IsControlledBy(p, box) }).UID, other.GetUID())
}
