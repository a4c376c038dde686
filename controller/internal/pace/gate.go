// Package pace makes a namespace's background writes yield to its claims, since both wait for the same API server.
// Between namespaces, the API server's own fair queuing does that.
package pace

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// linger covers the last hop of a claim, from its commit to its client.
	linger = 5 * time.Millisecond
	// longestHold keeps claims that overlap without end from starving the work that they depend on.
	longestHold = 5 * time.Second
)

// Waker is how held work is asked for again.
type Waker interface{ Ring(types.NamespacedName) }

// Gate knows in which namespaces claims are being served.
type Gate struct {
	clock clock.WithDelayedExecution

	mu     sync.Mutex
	spells map[string]*spell
}

// spell is a time in which a namespace's claims overlap.
type spell struct {
	serving int
	// held is nil once the spell has lasted too long.
	held map[work]bool
}

type work struct {
	waker Waker
	key   types.NamespacedName
}

// NewGate returns an idle gate.
func NewGate(clock clock.WithDelayedExecution) *Gate {
	return &Gate{clock: clock, spells: map[string]*spell{}}
}

// Serve marks a claim as being served until done is called.
func (g *Gate) Serve(namespace string) (done func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.spells[namespace]
	if s == nil {
		s = &spell{held: map[work]bool{}}
		g.spells[namespace] = s
		g.after(longestHold, s.release)
	}
	s.serving++
	return func() {
		g.after(linger, func() {
			if s.serving--; s.serving == 0 {
				delete(g.spells, namespace)
				s.release()
			}
		})
	}
}

// Hold reports whether work on an object should wait for claims. If so, waker is rung when it may go on.
func (g *Gate) Hold(object client.Object, waker Waker) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.spells[object.GetNamespace()]
	if s == nil || s.held == nil {
		return false
	}
	s.held[work{waker, client.ObjectKeyFromObject(object)}] = true
	return true
}

func (g *Gate) after(wait time.Duration, do func()) {
	g.clock.AfterFunc(wait, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		do()
	})
}

func (s *spell) release() {
	for held := range s.held {
		held.waker.Ring(held.key)
	}
	s.held = nil
}
