package diskguard

import (
	"fmt"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// watchCommand tells a command's caller of a limit that was passed too quickly to stop, as by fallocate.
func (g *Guard) watchCommand() func(guestwire.Exit) process.Cause {
	began, free := time.Now(), make([]int64, len(g.quotas))
	for i, q := range g.quotas {
		free[i], _ = freeSpace(q.folders[0].path)
	}
	mayHavePassedLimit := func() bool {
		for i, q := range g.quotas {
			if now, _ := freeSpace(q.folders[0].path); free[i]-now > q.limit-q.full() {
				return true
			}
		}
		return g.releasing.Load()
	}
	return func(guestwire.Exit) process.Cause {
		if !g.mu.TryLock() {
			if !mayHavePassedLimit() {
				return process.Cause{} // A command does not wait for a walk that is not its own.
			}
			g.mu.Lock()
		}
		defer g.mu.Unlock()
		if message := g.passedLimit(began); message != "" {
			return process.Cause{Reason: guestwire.ReasonOutOfDisk, Message: "The sandbox ran out of disk space: " + message}
		}
		return process.Cause{}
	}
}

// passedLimit returns what to say of a limit that has been passed since a time, or "".
func (g *Guard) passedLimit(since time.Time) (message string) {
	g.look()
	for _, q := range g.quotas {
		if q.room() >= 0 || q.used+q.lost <= q.limit || !q.needsWalk() {
			continue
		}
		lost := q.lost
		growth := g.measure(q, q.folders)
		q.falseAlarm = growth < lost/4
		if g.releaseReserved(q); q.used > q.limit && growth > leeway {
			return fmt.Sprintf("%s. %s", q.state(), q.fix())
		}
	}
	if g.release.at.After(since) {
		message, g.release = g.release.message, release{}
	}
	return message
}
