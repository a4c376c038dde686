package isolation

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

const startsAtOnce = 4

var printedVerdict = regexp.MustCompile(`verdict: (\w+)`)

// firstInstruction uses BusyBox, because a policy could arrive in the time that Python takes to start.
func firstInstruction(t *suite.T) {
	dial := fmt.Sprintf("nc -w 3 %s %d </dev/null", controls.Get(t).listener.Status.PodIP, listenerPort)
	control := plainPod(t, "control", fixture.Shell(t, "until "+dial+"; do sleep 1; done; echo verdict: connected"))
	control.Spec.RestartPolicy = corev1.RestartPolicyNever
	t.Create(control)

	template := fixture.GuestTemplate(t, t.Options.Images.Busybox)
	template.Spec.PodTemplate.Spec.Containers[0].Command = []string{
		"sh", "-c", "if " + dial + "; then echo verdict: connected; else echo verdict: blocked; fi; exec sleep 86400",
	}
	sandboxes := make([]*agents.Sandbox, t.Options.Starts)
	for i := range sandboxes {
		sandboxes[i] = bare(t, fmt.Sprintf("start-%d", i+1), template.DeepCopy())
	}
	for batch := range slices.Chunk(sandboxes, startsAtOnce) {
		for _, sandbox := range batch {
			t.Create(sandbox)
		}
		for _, sandbox := range batch {
			fixture.AwaitReady(t, sandbox)
			suite.Equal(t, fmt.Sprintf("the first connection of %s, of %d,", sandbox.Name, len(sandboxes)), verdictOf(t, sandbox), "blocked")
			t.Delete(sandbox)
		}
	}
	suite.Equal(t, "the same connection from an ordinary pod", verdictOf(t, control), "connected")
}

func verdictOf(t *suite.T, pod client.Object) string {
	var found [][]byte
	t.Eventually(suite.Describe(pod)+" to print how its connection went", func() error {
		log, err := t.Cluster.Clientset.CoreV1().Pods(pod.GetNamespace()).GetLogs(pod.GetName(), &corev1.PodLogOptions{Container: fixture.Container}).DoRaw(t.Ctx)
		if found = printedVerdict.FindSubmatch(log); err == nil && found == nil {
			return errors.New("it printed: " + string(log))
		}
		return err
	})
	return string(found[1])
}
