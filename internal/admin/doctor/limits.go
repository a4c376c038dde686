package doctor

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	hogLimit   = "96Mi"
	exitKilled = 128 + 9
)

func (e *exam) checkLimits(ctx context.Context) (string, error) {
	ends := make([]*corev1.ContainerStateTerminated, len(e.probes))
	for i, err := range atOnce(e.probes, func(i int, p *probe) (err error) {
		ends[i], err = e.runHog(ctx, p)
		return err
	}) {
		switch node, end := e.probes[i].node, ends[i]; {
		case ctx.Err() != nil:
		case err != nil:
			e.addFor(node, Failed, "A pod that tests the memory limit did not end: "+err.Error(), "If the node is full or slow, raise --timeout.")
		case end.ExitCode == 0:
			e.addFor(node, Failed, fmt.Sprintf("A pod took %dMi of memory under a limit of %s.", guestwire.TakenMemory>>20, hogLimit),
				`If the kubelet uses systemd's cgroups, set systemd-cgroup = "true" under [runsc_config] in the gVisor shim's config. Check too that pods can't swap.`)
		case end.Reason != "OOMKilled" && end.ExitCode != exitKilled:
			e.addFor(node, Failed, fmt.Sprintf("A pod that tests the memory limit ended with code %d (%s).", end.ExitCode, end.Reason),
				"Check that the guest's image is of this CLI's version or later.")
		}
	}
	return e.onEach("a pod that takes more memory than its limit is killed."), nil
}

// runHog runs a pod that allocates more memory than its limit, and returns how it ended. It uses a plain pod with the
// probe's runtime, because in a sandbox the guest would kill the process first. The runtime's own limit is the one to
// test, since hostile code can get around the guest.
func (e *exam) runHog(ctx context.Context, p *probe) (end *corev1.ContainerStateTerminated, err error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.probeNamespace, GenerateName: "hog-"},
		Spec:       e.probeTemplate(e.probeNamespace, "", p.node).Spec.PodTemplate.Spec,
	}
	pod.Spec.RuntimeClassName, pod.Spec.ImagePullSecrets = p.pod.Spec.RuntimeClassName, p.pod.Spec.ImagePullSecrets
	pod.Spec.RestartPolicy, pod.Spec.AutomountServiceAccountToken = corev1.RestartPolicyNever, new(false)
	pod.Spec.SecurityContext.SeccompProfile = p.pod.Spec.SecurityContext.SeccompProfile
	pod.Spec.Containers[0].Args = []string{"take-memory"}
	pod.Spec.Containers[0].Resources.Limits[corev1.ResourceMemory] = resource.MustParse(hogLimit)
	if err := e.Kube.Create(ctx, pod); err != nil {
		return nil, err
	}
	err = wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, e.Timeout, false, func(ctx context.Context) (bool, error) {
		if err := e.Kube.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil || len(pod.Status.ContainerStatuses) == 0 {
			return false, err
		}
		end = pod.Status.ContainerStatuses[0].State.Terminated
		return end != nil, nil
	})
	return end, err
}
