// Package gate blocks the guest's own work, such as writing an upload or starting a process, while a sandbox is frozen
// for a save. Freezing stops the user's processes but not the guest, which would otherwise change files during the
// save.
package gate

import (
	"context"
	"io"
	"sync"
	"time"
)

// Gate lets work through until it is closed. The zero value is open.
type Gate struct {
	mu sync.Mutex
	// closure is nil while the gate is open.
	closure *closure
	inside  int
	// entrance is like closure, but blocks only new requests. Close sets it first, so that running requests can finish.
	entrance *closure
	// admitted holds the time at which each connection's current request was admitted.
	admitted map[*conn]time.Time
}

// closure is one period during which the gate is closed.
type closure struct {
	// empty is closed when no work is in progress, opened when the gate reopens, and turnedAway when the waiting
	// requests are to be refused.
	empty, opened, turnedAway chan struct{}
}

// Close blocks new requests, gives recent ones up to finishingTime to finish, and returns once no work is in progress.
// The gate stays closed even if ctx ends first.
func (g *Gate) Close(ctx context.Context) error {
	g.mu.Lock()
	if g.entrance == nil {
		g.entrance = &closure{make(chan struct{}), make(chan struct{}), make(chan struct{})}
	}
	for g.closure == nil && g.hasRecentRequest() {
		g.mu.Unlock()
		time.Sleep(2 * time.Millisecond)
		g.mu.Lock()
	}
	if g.closure == nil {
		g.closure = g.entrance
		if g.inside == 0 {
			close(g.closure.empty)
		}
	}
	empty := g.closure.empty
	g.mu.Unlock()
	select {
	case <-empty:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Open unblocks all waiting requests and work. It must not be called during Close.
func (g *Gate) Open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.entrance != nil {
		close(g.entrance.opened)
		g.entrance, g.closure = nil, nil
	}
}

// TurnAway makes Admit refuse the requests that are waiting, and any others that arrive before the gate opens.
func (g *Gate) TurnAway() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closure != nil && !isDone(g.closure.turnedAway) {
		close(g.closure.turnedAway)
	}
}

// Do runs work that changes files or starts a process. It waits for the gate to be open, and Close waits for work to
// finish. So work must not block on a client, except by reading through Outside.
func (g *Gate) Do(work func() error) error {
	g.enter()
	defer g.leave()
	return work()
}

// DoIfOpen is like Do, but skips the work if the gate is closed.
func (g *Gate) DoIfOpen(work func()) {
	g.mu.Lock()
	open := g.closure == nil
	if open {
		g.inside++
	}
	g.mu.Unlock()
	if open {
		defer g.leave()
		work()
	}
}

// Outside wraps a request body for use within Do. A blocked Read does not count as work, so a slow client cannot delay
// Close.
func (g *Gate) Outside(r io.Reader) io.Reader { return outside{g, r} }

type outside struct {
	gate   *Gate
	reader io.Reader
}

func (o outside) Read(p []byte) (int, error) {
	o.gate.leave()
	defer o.gate.enter()
	return o.reader.Read(p)
}

func (g *Gate) enter() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.closure != nil {
		opened := g.closure.opened
		g.mu.Unlock()
		<-opened
		g.mu.Lock()
	}
	g.inside++
}

func (g *Gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inside--; g.inside == 0 && g.closure != nil {
		close(g.closure.empty)
	}
}

func isDone(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
