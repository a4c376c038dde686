package core

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

const fixStorage = "Check that the default StorageClass can make a 1 GiB ReadWriteOnce volume that group 1000 may write."

var storageCases = []suite.Case{{
	Name:      "volume-outlives-pod",
	Behaviour: "A file on a Sandbox's volume survives suspend and resume.",
	Needs:     needs(cluster.Storage),
	Fix:       fixStorage,
	Run: func(t *suite.T) {
		sandbox := fixture.Sandbox(t, "sandbox", withVolume(fixture.Shell(t,
			`if [ -f /data/note ]; then cat /data/note; else echo kept >/data/note && sync /data/note && echo written; fi; sleep 3600`)))
		pod := fixture.Start(t, sandbox)
		fixture.AwaitLog(t, sandbox, "written")
		setMode(t, sandbox, agents.ModeSuspended)
		t.AwaitGone(pod)
		setMode(t, sandbox, agents.ModeRunning)
		fixture.AwaitCondition(t, sandbox, api.ConditionSuspended, metav1.ConditionFalse, api.ReasonNotSuspended)
		pod = fixture.ReadyPod(t, sandbox)
		if kept := fixture.Condition(sandbox, api.ConditionMemoryKept); kept.Status == metav1.ConditionTrue || kept.Status == metav1.ConditionUnknown {
			// If the memory was restored, the script is already past the line that reads the file. Delete the pod with
			// no grace period, so that it is not saved again and the script restarts.
			t.Must(t.Kube.Delete(t.Ctx, pod, client.GracePeriodSeconds(0)), "delete the pod")
		}
		fixture.AwaitLog(t, sandbox, "kept")
	},
}, {
	Name:      "volume-outlives-expiry",
	Behaviour: "A Sandbox that expires under Retain keeps its volume.",
	Needs:     needs(cluster.Storage),
	Fix:       fixStorage,
	Run: func(t *suite.T) {
		sandbox := fixture.Sandbox(t, "sandbox", withVolume(fixture.Idle(t)))
		pod, volume := fixture.Start(t, sandbox), fixture.VolumeOf(sandbox, "data")
		t.Patch(sandbox, `{"spec":{"shutdownTime":%q}}`, soon())
		t.AwaitGone(pod)
		fixture.AwaitNotReady(t, sandbox, api.ReasonSandboxExpired)
		t.Get(volume)
		t.Expect(volume.DeletionTimestamp == nil, "the volume to stay", "it is being deleted")
	},
}, {
	Name:      "volume-from-claim",
	Behaviour: "A claim adds a volume where its template allows it, and release destroys the volume.",
	Needs:     needs(cluster.Storage),
	Fix:       fixStorage,
	Run: func(t *suite.T) {
		template := fixture.Template(t, fixture.Idle(t))
		template.Spec.VolumeClaimTemplatesPolicy = extensions.InjectionAllowed
		claim := fixture.Claim(fixture.Fill(t, template, 0), "claim")
		claim.Spec.VolumeClaimTemplates = fixture.Volume("data")
		sandbox := fixture.Acquire(t, claim)
		volume := fixture.VolumeOf(sandbox, "data")
		t.Get(volume)
		t.Expect(metav1.IsControlledBy(volume, sandbox), "the Sandbox to own its volume", "owners %v", volume.OwnerReferences)
		t.Delete(claim)
		t.AwaitGone(volume)
	},
}}

func withVolume(blueprint agents.Blueprint) agents.Blueprint {
	blueprint.VolumeClaimTemplates = fixture.Volume("data")
	blueprint.PodTemplate.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	return blueprint
}
