package sandbox

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	firstReplacementDelay   = 5 * time.Second
	longestReplacementDelay = 5 * time.Minute
	// streakMemory ends a streak: a pod that lasted this long was not part of a crash loop.
	streakMemory = 10 * time.Minute
)

// failureStreak spaces out the replacements of a pod that keeps failing.
type failureStreak struct {
	replaced types.UID
	at       time.Time
	delay    time.Duration
}

// replaceIfFailed deletes an ended pod that is to have a successor. Its absence then starts the next.
func (p *pass) replaceIfFailed(ctx context.Context, pod *corev1.Pod) error {
	if !p.replaces(pod) || pod.DeletionTimestamp != nil {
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
	return p.Store.Remove(ctx, pod)
}
