package sandbox

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
)

const (
	firstReplacementDelay   = 5 * time.Second
	longestReplacementDelay = 5 * time.Minute
	// streakMemory is how long a streak is remembered. A pod that lasts this long is not part of a crash loop.
	streakMemory = 10 * time.Minute
)

// failureStreak spaces out the replacements of a pod that keeps failing.
type failureStreak struct {
	replaced types.UID
	at       time.Time
	delay    time.Duration
}

// replaces reports whether a pod that has ended gets a successor.
func (o *observation) replaces(pod *corev1.Pod) bool {
	failed := pod.Status.Phase == corev1.PodFailed
	if failed && o.sandbox.Spec.FailedPodPolicy == agents.FailedPodRecreate {
		return true
	}
	// If the kubelet was told never to restart the pod, a new pod carries out the template's restartPolicy instead. An
	// evicted pod, which has a status reason, is not replaced.
	return finished(pod) && podspec.NeverRestarts(pod) && pod.Status.Reason == "" &&
		restartsAfter(o.sandbox.Spec.PodTemplate.Spec.RestartPolicy, failed)
}

// replacePod deletes an ended pod, with backoff. A later pass sees that there is no pod and starts a new one.
func (p *pass) replacePod(ctx context.Context) error {
	pod := p.pod()
	if pod.DeletionTimestamp != nil {
		return nil
	}
	remembered, _ := p.failures.Get(p.sandbox.UID)
	streak, _ := remembered.(failureStreak)
	if streak.replaced != pod.UID {
		if left := streak.at.Add(streak.delay).Sub(p.now); left > 0 {
			p.again(left)
			return nil
		}
		delay := min(max(2*streak.delay, firstReplacementDelay), longestReplacementDelay)
		p.failures.Set(p.sandbox.UID, failureStreak{replaced: pod.UID, at: p.now, delay: delay}, streakMemory)
	}
	return p.Kube.Remove(ctx, pod)
}
