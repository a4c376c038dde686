package isolation

import (
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/kube/nodepick"
)

// Each case uses a fixed amount of memory or disk, so it cannot harm a node that enforces no limits.
var limitCases = onEachRuntime("Check that the kubelet and the runtime enforce pods' limits: the memory cgroup, no swap, and localStorageCapacityIsolation.", []suite.Case{{
	Name:      "limits-full-disk",
	Behaviour: "A sandbox that writes past its storage limit is evicted, and its neighbour on the node still writes.",
	Run:       fullDisk,
}, {
	Name:      "limits-memory-hog",
	EachNode:  true,
	Behaviour: "A sandbox cannot take more memory than its limit, and its neighbour on the node runs on.",
	Run:       memoryHog,
}})

// beside returns a Sandbox with a resource limit that runs a script on its neighbour's node. It has no guest, because
// the guest would stop the script before the node had to. Hostile code can bypass the guest, so the node's own
// enforcement is what must be tested.
func beside(t *suite.T, neighbour box, name corev1.ResourceName, limit, script string) *agents.Sandbox {
	sandbox := fixture.Sandbox(t, "hog", fixture.Blueprint(t, t.Options.Images.Python, "sh", "-ec", script))
	pod := &sandbox.Spec.PodTemplate.Spec
	pod.RestartPolicy = corev1.RestartPolicyNever
	pod.Affinity = nodepick.Affinity(neighbour.pod.Spec.NodeName)
	pod.Containers[0].Resources.Limits = corev1.ResourceList{name: resource.MustParse(limit)}
	return sandbox
}

func memoryHog(t *suite.T) {
	neighbour := subject.Get(t)
	hog := beside(t, neighbour, corev1.ResourceMemory, "128Mi", `python3 -S -c "b'x' * 8 * 2**20"; echo 8 MiB fit; sleep 2
		exec python3 -S -c "held = [b'x' * 2**20 for _ in range(512)]"`)
	hog.Spec.PodTemplate.Spec.Containers[0].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	t.Create(hog)
	fixture.AwaitLog(t, hog, "8 MiB fit")

	pod := fixture.PodOf(t, hog)
	t.Await(pod, "end", func() bool {
		return len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Terminated != nil
	})
	const killed = 128 + 9
	end := pod.Status.ContainerStatuses[0].State.Terminated
	t.Expect(end.Reason == "OOMKilled" || end.ExitCode == killed || strings.Contains(end.Message, "MemoryError"),
		"a process that takes 512 MiB under a limit of 128 MiB to be killed", "it ended with code %d (%s) %s", end.ExitCode, end.Reason, end.Message)
	expectUnharmed(t, neighbour)
}

func fullDisk(t *suite.T) {
	neighbour := subject.Get(t)
	sandbox := beside(t, neighbour, corev1.ResourceEphemeralStorage, "32Mi",
		"head -c 67108864 /dev/urandom >/large; sync /large; exec sleep 86400")
	// Write as root to the container's writable layer, which the kubelet measures every few seconds. It measures
	// volumes only every minute or two.
	pod := &sandbox.Spec.PodTemplate.Spec
	pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(0))}
	makeAdmissible(t, plainPod(t, sandbox.Name, sandbox.Spec.Blueprint))
	t.Create(sandbox)
	t.Eventually("a sandbox that wrote 64 MiB under a limit of 32 MiB to be evicted", func() error {
		var events corev1.EventList
		err := t.Kube.List(t.Ctx, &events, client.InNamespace(sandbox.Namespace),
			client.MatchingFields{"involvedObject.kind": "Pod", "involvedObject.name": fixture.PodOf(t, sandbox).Name, "reason": "Evicted"})
		if err == nil && len(events.Items) == 0 {
			return errors.New("its pod has no Evicted event")
		}
		return err
	})
	expectUnharmed(t, neighbour)
}

func expectUnharmed(t *suite.T, neighbour box) {
	shell(t, neighbour, `head -c 1048576 /dev/zero >"$(mktemp)"`)
	pod := fixture.PodOf(t, neighbour.sandbox)
	t.Get(pod)
	suite.Equal(t, "the neighbour's pod", pod.UID, neighbour.pod.UID)
	suite.Equal(t, "the neighbour's restart count", pod.Status.ContainerStatuses[0].RestartCount, neighbour.pod.Status.ContainerStatuses[0].RestartCount)
}
