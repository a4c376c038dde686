package diskguard

import (
	"fmt"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// watchCommand is the guard's process.Watcher. When a command ends, it reports a limit that was exceeded too quickly
// for the guard to stop the writer, as fallocate can do.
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
		defer g.signalEnd()
		if !g.mu.TryLock() {
			if !mayHavePassedLimit() {
				return process.Cause{} // Do not delay this command for a walk that it did not cause.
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

func (g *Guard) signalEnd() {
	select {
	case g.ended <- struct{}{}:
	default: // The loop has yet to hear of an earlier command's end.
	}
}

// passedLimit returns a message for the caller if a limit has been exceeded since the given time, or else "".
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
