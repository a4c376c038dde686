package cli_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// playSleep saves every snapshot and restores every fork, but suspends with volumes only.
func playSleep(t *testing.T, namespace string, template agents.PodTemplate) {
	settle := func(list client.ObjectList, setStatus func(client.Object)) {
		watcher := must(cluster.Client.Watch(t.Context(), list, client.InNamespace(namespace)))
		go func() {
			for event := range watcher.ResultChan() {
				if object, ok := event.Object.(client.Object); ok {
					setStatus(object)
					_ = cluster.Client.Status().Update(t.Context(), object) // A conflict comes with another event.
				}
			}
		}()
	}
	condition := func(object client.Object, kind string, status metav1.ConditionStatus, reason string) metav1.Condition {
		return metav1.Condition{
			Type: kind, Status: status, Reason: reason, Message: "so it goes",
			ObservedGeneration: object.GetGeneration(), LastTransitionTime: object.GetCreationTimestamp(),
		}
	}
	settle(&v1alpha1.SandboxSnapshotList{}, func(o client.Object) {
		status := &o.(*v1alpha1.SandboxSnapshot).Status
		status.Conditions = []metav1.Condition{condition(o, api.ConditionReady, "True", api.ReasonSaved)}
		status.SizeBytes, status.Origin.Fork = 42, &v1alpha1.ForkSource{PodTemplate: template}
	})
	settle(&agents.SandboxList{}, func(o client.Object) {
		sandbox := o.(*agents.Sandbox)
		sandbox.Status.Conditions = []metav1.Condition{
			condition(o, api.ConditionReady, "True", "Ready"), condition(o, api.ConditionMemoryKept, "True", api.ReasonRestored),
			condition(o, api.ConditionPhase, "True", string(api.PhaseRunning)), condition(o, api.ConditionSavable, "False", api.ReasonVolumes),
		}
		if sandbox.Spec.Suspended() {
			sandbox.Status.Conditions = []metav1.Condition{condition(o, api.ConditionSuspended, "True", "Gone"), condition(o, api.ConditionMemoryKept, "False", api.ReasonVolumesOnly)}
		}
	})
}

func TestSuspendResumeSnapshotAndFork(t *testing.T) {
	stand := start(t)
	box := &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{Namespace: stand.Namespace, Name: "box"}}
	box.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: "python"}}
	check(t, cluster.Client.Create(t.Context(), box))
	expect(t, stand, `paddock resume box --timeout 3s`, 125, "", "waiting for box to be running\npaddock: gave up at --timeout 3s")
	playSleep(t, stand.Namespace, box.Spec.PodTemplate)

	expect(t, stand, `paddock resume box >/dev/null; paddock suspend box`, 125, "", "would be lost: so it goes. Leave it running")
	expect(t, stand, `paddock suspend box --discard`, 0, "box is suspended, without its memory or files\n", "are gone: VolumesOnly: so it goes")
	expect(t, stand, `paddock suspend box -o json | grep -e memoryKept -e '"name"'`, 0, "  \"name\": \"box\",\n  \"memoryKept\": false,\n", "are gone")
	expect(t, stand, `paddock snapshot box`, 125, "", "resume it first")
	expect(t, stand, `paddock resume box`, 0, "box is running, with its memory\n", "")
	expect(t, stand, `paddock snapshot box saved`, 0, "saved\n", "")
	expect(t, stand, `paddock snapshot box -o json | grep sizeBytes`, 0, "  \"sizeBytes\": 42,\n", "")
	expect(t, stand, `paddock fork box --count 3 | cut -c1-5`, 0, strings.Repeat("fork-\n", 3), "")
	expect(t, stand, `paddock fork --snapshot saved --count 2 -o json | grep -c '"name": "fork-'`, 0, "2\n", "")

	for script, want := range map[string]string{
		`paddock suspend`:                   "name one claim or Sandbox",
		`paddock resume nothing`:            "no claim or Sandbox has that name",
		`paddock suspend box --timeout 0`:   "more than zero",
		`paddock fork`:                      "either one sandbox or a snapshot",
		`paddock fork box --snapshot saved`: "either one sandbox or a snapshot",
		`paddock fork box --count 101`:      "from 1 to 100",
	} {
		expect(t, stand, script, 125, "", want)
	}
}
