// Package activity asks the guests of idle sandboxes what they are doing. It asks in the background,
// so that a guest which is slow, or hostile, holds up no reconciler.
package activity

import (
	"context"
	"crypto/tls"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/controller/internal/bell"
	"github.com/paddock-sandbox/paddock/internal/clients/saveclient"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	// askTimeout lets a guest look through a large writable image for new files.
	askTimeout = time.Minute
	// maxAsking bounds the connections. A question that finds no room waits for its turn.
	maxAsking = 64
)

// Ask gets one answer from a pod's guest.
type Ask func(ctx context.Context, pod *corev1.Pod) (guestwire.Activity, error)

// OverNetwork asks at the guest's save port.
func OverNetwork(certificate tls.Certificate) Ask {
	return func(ctx context.Context, pod *corev1.Pod) (guestwire.Activity, error) {
		guest, err := saveclient.At(string(pod.UID), pod.Status.PodIP, certificate)
		if err != nil {
			return guestwire.Activity{}, err
		}
		return guest.Activity(ctx)
	}
}

// Question identifies one pod in one idle period. A request ends the period, so earlier answers no longer apply.
type Question struct{ PodUID, IdleSince string }

// Answer is what a guest has said, or why it has not.
type Answer struct {
	guestwire.Activity
	Err error
}

// Prober remembers answers for a while. It is the source that wakes a reconciler when one comes.
type Prober struct {
	bell.Bell
	ask     Ask
	answers *cache.Expiring // a Question to its *Answer, which is nil while it is being asked
	turns   chan struct{}
}

// NewProber returns a Prober that has asked nothing yet.
func NewProber(ask Ask, clock clock.Clock) *Prober {
	return &Prober{ask: ask, answers: cache.NewExpiringWithClock(clock), turns: make(chan struct{}, maxAsking)}
}

// Answer returns nil if there is no recent one.
func (p *Prober) Answer(question Question) *Answer {
	found, _ := p.answers.Get(question)
	answer, _ := found.(*Answer)
	return answer
}

// Ask queues request once the answer has come, and keeps that answer for the given time.
func (p *Prober) Ask(ctx context.Context, question Question, pod *corev1.Pod, keep time.Duration, request reconcile.Request) {
	if _, asked := p.answers.Get(question); asked {
		return
	}
	p.answers.Set(question, (*Answer)(nil), time.Hour)
	go func() {
		p.turns <- struct{}{}
		defer func() { <-p.turns }()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTimeout)
		defer cancel()
		activity, err := p.ask(ctx, pod)
		p.answers.Set(question, &Answer{activity, err}, keep)
		p.Ring(request.NamespacedName)
	}()
}
