package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
)

// annotationCrashesSeen on a pod counts the exits of its main container that have been reported.
const annotationCrashesSeen = api.PaddockPrefix + "crashes-seen"

// Exit codes from firstKilledCode up mean a signal, or that the runtime has lost the container.
const firstKilledCode = 128

// crashes counts the exits of the main container after which the kubelet has restarted it, or will.
func (o *observation) crashes(pod *corev1.Pod) int {
	main := snapshot.MainContainer(o.sandbox, pod)
	count, exit := int(main.RestartCount), main.State.Terminated
	if main.State.Waiting != nil {
		exit = main.LastTerminationState.Terminated
	}
	if exit != nil && restartsAfter(pod.Spec.RestartPolicy, exit.ExitCode != 0) {
		count++
	}
	return count
}

// restartsAfter reports whether a policy asks for a restart after an ending of this kind.
func restartsAfter(policy corev1.RestartPolicy, failure bool) bool {
	return policy != corev1.RestartPolicyNever && (failure || policy != corev1.RestartPolicyOnFailure)
}

// cutShort reports whether an ended pod was killed, and did not just come to the end of its command.
func (o *observation) cutShort(pod *corev1.Pod) bool {
	// A pod has a status reason only if the kubelet ended it, as in an eviction.
	if pod.Status.Reason != "" {
		return true
	}
	if pod.Status.Phase != corev1.PodFailed || !podspec.HasGuest(o.sandbox) {
		return false
	}
	exit := snapshot.MainContainer(o.sandbox, pod).State.Terminated
	return podspec.RunsOnlyGuest(o.sandbox) || (exit != nil && (exit.Reason == "OOMKilled" || exit.ExitCode >= firstKilledCode))
}

// newCrash says how the main container ended, or returns "" if that has been acknowledged.
func (o *observation) newCrash(pod *corev1.Pod) string {
	seen, _ := strconv.Atoi(pod.Annotations[annotationCrashesSeen]) // Absent means none.
	if o.crashes(pod) <= seen {
		return ""
	}
	main := snapshot.MainContainer(o.sandbox, pod)
	exit := cmp.Or(main.State.Terminated, main.LastTerminationState.Terminated)
	if exit == nil {
		// Include the pod's creation time, so that the message differs from one already reported for an earlier pod.
		return fmt.Sprintf("The sandbox's container was restarted (restart %d since %s).",
			main.RestartCount, pod.CreationTimestamp.UTC().Format(time.RFC3339))
	}
	at := exit.FinishedAt.UTC().Format(time.RFC3339)
	if exit.Reason == "OOMKilled" {
		return fmt.Sprintf("The whole sandbox ran out of memory at %s, and was restarted. Use less, or raise the template's memory limit.", at)
	}
	return fmt.Sprintf("The sandbox's container ended with code %d (%.40s) at %s, and was restarted.", exit.ExitCode, exit.Reason, at)
}

func (p *pass) acknowledgeCrash(ctx context.Context) error {
	count := strconv.Itoa(p.crashes(p.pod()))
	return update(ctx, p, "pod", p.pod(), func(pod *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationCrashesSeen, count)
	})
}
