package isolation

import (
	"errors"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// Each hog takes a fixed amount, so a node that enforces nothing is not harmed.
var limitCases = onEachRuntime("Check that the kubelet and the runtime enforce pods' limits: the memory cgroup, no swap, and localStorageCapacityIsolation.", []suite.Case{{
	Name:      "limits-full-disk",
	Behaviour: "A sandbox that writes past its storage limit is stopped, and its neighbour on the node still writes.",
	Run:       fullDisk,
}, {
	Name:      "limits-memory-hog",
	Behaviour: "A sandbox cannot take more memory than its limit, and its neighbour on the node runs on.",
	Run:       memoryHog,
}})

// beside starts a limited sandbox on its neighbour's node.
func beside(t *suite.T, neighbour box, name corev1.ResourceName, limit string) box {
	template := pythonTemplate(t)
	pod := &template.Spec.PodTemplate.Spec
	pod.NodeName, pod.RestartPolicy = neighbour.pod.Spec.NodeName, corev1.RestartPolicyNever
	// The kubelet measures a container's own files every few seconds, and its volumes only every minute or two.
	pod.Volumes, pod.Containers[0].VolumeMounts, pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem = nil, nil, nil
	pod.Containers[0].Resources.Limits = corev1.ResourceList{name: resource.MustParse(limit)}
	return start(t, bare(t, "hog", template))
}

func memoryHog(t *suite.T) {
	neighbour := subject.Get(t)
	hog := beside(t, neighbour, corev1.ResourceMemory, "128Mi")
	take := func(mebibytes string) []string {
		return []string{"python3", "-S", "-c", "held = [b'x' * 2**20 for _ in range(" + mebibytes + ")]"}
	}
	suite.Equal(t, "the result of taking 8 MiB", hog.run(t, take("8")...), fixture.Output{})

	if reply, err := hog.send(t, take("512")...); err == nil && reply.Status == http.StatusOK {
		const killed = 128 + 9
		out := output(t, reply)
		t.Expect(out.ExitCode == killed || strings.Contains(out.Stderr, "MemoryError"), "a process that takes 512 MiB under a limit of 128 MiB to be stopped", "%+v", out)
	} else {
		// Under gVisor the node kills the whole sandbox, so no answer comes.
		fixture.AwaitNotReady(t, hog.sandbox, api.ReasonPodFailed)
	}
	expectUnharmed(t, neighbour)
}

func fullDisk(t *suite.T) {
	neighbour := subject.Get(t)
	hog := beside(t, neighbour, corev1.ResourceEphemeralStorage, "32Mi")
	shell(t, hog, "head -c 1048576 /dev/urandom >/tmp/small")

	reply, err := hog.send(t, "sh", "-c", "head -c 67108864 /dev/urandom >/tmp/large && sync /tmp/large")
	if refused := err == nil && (strings.Contains(reply.Body, "No space left") || strings.Contains(reply.Body, "quota exceeded")); !refused {
		t.Eventually("a sandbox that wrote 64 MiB under a limit of 32 MiB to be evicted", func() error {
			var events corev1.EventList
			err := t.Kube.List(t.Ctx, &events, client.InNamespace(hog.pod.Namespace), client.MatchingFields{"involvedObject.uid": string(hog.pod.UID), "reason": "Evicted"})
			if err == nil && len(events.Items) == 0 {
				return errors.New("its pod has no Evicted event")
			}
			return err
		})
	}
	expectUnharmed(t, neighbour)
}

func expectUnharmed(t *suite.T, neighbour box) {
	shell(t, neighbour, `head -c 1048576 /dev/zero >"$(mktemp)"`)
	pod := fixture.PodOf(neighbour.sandbox)
	t.Get(pod)
	suite.Equal(t, "the neighbour's pod", pod.UID, neighbour.pod.UID)
	suite.Equal(t, "the neighbour's restart count", pod.Status.ContainerStatuses[0].RestartCount, neighbour.pod.Status.ContainerStatuses[0].RestartCount)
}
