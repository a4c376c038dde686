package isolation

import (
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

// firstInstruction checks that a connection is blocked even if it is the first thing that a new sandbox does. It uses
// BusyBox, because Python starts so slowly that a late network policy could be in force by then.
func firstInstruction(t *suite.T) {
	dial := fmt.Sprintf("nc -w 3 %s %d </dev/null", controls.Get(t).listener.Status.PodIP, listenerPort)
	control := plainPod(t, "control", fixture.Shell(t, "until "+dial+"; do sleep 1; done; echo verdict: connected"))
	control.Spec.RestartPolicy = corev1.RestartPolicyNever
	makeAdmissible(t, control)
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
			suite.Equal(t, fmt.Sprintf("the first connection of %s, of %d,", sandbox.Name, len(sandboxes)), verdictOf(t, fixture.PodOf(t, sandbox)), "blocked")
			t.Delete(sandbox)
		}
	}
	t.Await(control, "start", func() bool { return control.Status.Phase != corev1.PodPending })
	if err := t.Poll(settle, func() error {
		_, err := readVerdict(t, control)
		return err
	}); err != nil {
		t.NotRun(fmt.Sprintf("an ordinary pod cannot make the same connection either, %v", err))
	}
}

func verdictOf(t *suite.T, pod client.Object) (verdict string) {
	t.Eventually(suite.Describe(pod)+" to print how its connection went", func() (err error) {
		verdict, err = readVerdict(t, pod)
		return err
	})
	return verdict
}

func readVerdict(t *suite.T, pod client.Object) (string, error) {
	log, err := t.Cluster.Clientset.CoreV1().Pods(pod.GetNamespace()).GetLogs(pod.GetName(), &corev1.PodLogOptions{Container: fixture.Container}).DoRaw(t.Ctx)
	if err != nil {
		return "", err
	}
	found := printedVerdict.FindSubmatch(log)
	if found == nil {
		return "", fmt.Errorf("it printed %q", log)
	}
	return string(found[1]), nil
}
