// Package pace delays a namespace's background writes while its claims are being served, since both compete for the API
// server. It also limits how many workers one namespace can occupy.
package pace

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// linger extends a busy period, to cover the time that a claim's status takes to reach its client.
	linger = 5 * time.Millisecond
	// Lull is the pause that ends a stream of claims.
	Lull = time.Second
	// LongestDelay is how long a stream may put off work that nobody waits for.
	LongestDelay = 20 * time.Second
	// longestHold limits a hold, so that constantly overlapping claims cannot starve the work that they depend on.
	longestHold = 5 * time.Second
)

// Waker requeues an object whose work was held.
type Waker interface{ Ring(types.NamespacedName) }

// Gate tracks the namespaces in which claims are being served.
type Gate struct {
	mu sync.Mutex
	// Both are keyed by namespace. A busy period lasts while claims overlap, and a stream until no claim has been
	// served for Lull.
	busy, streams map[string]*period
}

// period is a stretch of time in which a namespace has claims, with the work that waits for it to end.
type period struct {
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
	return &Gate{busy: map[string]*period{}, streams: map[string]*period{}}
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

func (g *Gate) join(periods map[string]*period, namespace string) (leave func()) {
	p := periods[namespace]
	if p == nil {
		p = &period{began: time.Now(), held: map[work]bool{}}
		periods[namespace] = p
		go g.remind(p)
	}
	p.claims++
	return func() {
		if p.claims--; p.claims == 0 {
			delete(periods, namespace)
			p.release()
		}
	}
}

// Hold reports whether work on an object should wait for the claims that are being served. If so, waker requeues the
// object later.
func (g *Gate) Hold(object client.Object, waker Waker) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.busy[object.GetNamespace()]
	return p != nil && time.Since(p.began) < longestHold && p.hold(object, waker)
}

// Postpone is like Hold, for expensive work that nobody waits for. The work waits for a lull in the claims, but no
// longer than LongestDelay after due.
func (g *Gate) Postpone(object client.Object, waker Waker, due time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.streams[object.GetNamespace()]
	return p != nil && time.Since(due) < LongestDelay-longestHold && p.hold(object, waker)
}

// remind regularly requeues the work that a long period holds, so that each item can check its own deadline.
func (g *Gate) remind(p *period) {
	for going := true; going; {
		time.Sleep(longestHold)
		g.mu.Lock()
		p.release()
		going = p.claims > 0
		g.mu.Unlock()
	}
}

func (p *period) hold(object client.Object, waker Waker) bool {
	p.held[work{waker, client.ObjectKeyFromObject(object)}] = true
	return true
}

func (g *Gate) after(wait time.Duration, do func()) {
	time.AfterFunc(wait, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		do()
	})
}

func (p *period) release() {
	for held := range p.held {
		held.waker.Ring(held.key)
	}
	clear(p.held)
}
