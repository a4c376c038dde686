// Package pace makes a namespace's background writes yield to its claims, since both wait for the same API server.
// It also has namespaces take turns.
package pace

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// linger covers the last hop of a claim, from its commit to its client.
	linger = 5 * time.Millisecond
	// Lull is the pause that ends a stream of claims.
	Lull = time.Second
	// LongestDelay is how long a stream may put off work that nobody waits for.
	LongestDelay = 20 * time.Second
	// longestHold keeps claims that overlap without end from starving the work that they depend on.
	longestHold = 5 * time.Second
)

// Waker is how held work is asked for again.
type Waker interface{ Ring(types.NamespacedName) }

// Gate knows in which namespaces claims are being served.
type Gate struct {
	mu sync.Mutex
	// In a busy spell a namespace's claims overlap, and in a stream they come with no lull.
	busy, streams map[string]*spell
}

type spell struct {
	claims int
	began  time.Time
	held   map[work]bool
}

type work struct {
	waker Waker
	key   types.NamespacedName
}

// NewGate returns an idle gate.
func NewGate() *Gate {
	return &Gate{busy: map[string]*spell{}, streams: map[string]*spell{}}
}

// Serve marks a claim as being served until done is called.
func (g *Gate) Serve(namespace string) (done func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	endBusy, endStream := g.join(g.busy, namespace), g.join(g.streams, namespace)
	return func() {
		g.after(linger, endBusy)
		g.after(Lull, endStream)
	}
}

func (g *Gate) join(spells map[string]*spell, namespace string) (leave func()) {
	s := spells[namespace]
	if s == nil {
		s = &spell{began: time.Now(), held: map[work]bool{}}
		spells[namespace] = s
		go g.remind(s)
	}
	s.claims++
	return func() {
		if s.claims--; s.claims == 0 {
			delete(spells, namespace)
			s.release()
		}
	}
}

// Hold reports whether work on an object should wait for the claims that are being served. If so, waker is rung later.
func (g *Gate) Hold(object client.Object, waker Waker) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.busy[object.GetNamespace()]
	return s != nil && time.Since(s.began) < longestHold && s.hold(object, waker)
}

// Postpone is Hold for work that costs the cluster much and that nobody waits for. It waits for a lull, up to LongestDelay after due.
func (g *Gate) Postpone(object client.Object, waker Waker, due time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.streams[object.GetNamespace()]
	return s != nil && time.Since(due) < LongestDelay-longestHold && s.hold(object, waker)
}

// remind has the work that a long spell holds find out for itself whether it has waited enough.
func (g *Gate) remind(s *spell) {
	for going := true; going; {
		time.Sleep(longestHold)
		g.mu.Lock()
		s.release()
		going = s.claims > 0
		g.mu.Unlock()
	}
}

func (s *spell) hold(object client.Object, waker Waker) bool {
	s.held[work{waker, client.ObjectKeyFromObject(object)}] = true
	return true
}

func (g *Gate) after(wait time.Duration, do func()) {
	time.AfterFunc(wait, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		do()
	})
}

func (s *spell) release() {
	for held := range s.held {
		held.waker.Ring(held.key)
	}
	clear(s.held)
}
