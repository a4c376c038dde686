package sleep

import (
	"context"
	"errors"
	"sync"
	"time"
)

// turnRetry is the requeue delay when a lock is taken. Blocking on the lock would let one tenant occupy every worker.
const turnRetry = 50 * time.Millisecond

var errBusy = errors.New("another job has the turn")

// work is a set of locks, keyed by the UID of a pod or a snapshot or by a job's name. It lets one job at a time change
// a snapshot's files or pause a pod. The holder gets a context, called its turn, that cancel ends.
type work struct {
	mu   sync.Mutex
	jobs map[string]*job
}

type job struct {
	stop context.CancelFunc
	done chan struct{}
}

// begin waits for the lock on a UID, and end releases it. The returned context ends if that object is deleted.
func (w *work) begin(ctx context.Context, uid string) (_ context.Context, end func(), err error) {
	for {
		turn, end, other := w.try(ctx, uid)
		if other == nil {
			return turn, end, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}

// try is begin without the wait. If another job holds the lock, it returns a channel that closes when that job ends.
func (w *work) try(ctx context.Context, uid string) (_ context.Context, end func(), other <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if running := w.jobs[uid]; running != nil {
		return nil, nil, running.done
	}
	if w.jobs == nil {
		w.jobs = map[string]*job{}
	}
	ctx, stop := context.WithCancel(ctx)
	mine := &job{stop, make(chan struct{})}
	w.jobs[uid] = mine
	return ctx, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		stop()
		delete(w.jobs, uid)
		close(mine.done)
	}, nil
}

// tryAll takes all of the locks, or none.
func (w *work) tryAll(ctx context.Context, uids ...string) (_ context.Context, end func(), ok bool) {
	if len(uids) == 0 {
		return ctx, func() {}, true
	}
	ctx, endFirst, other := w.try(ctx, uids[0])
	if other != nil {
		return nil, nil, false
	}
	ctx, endRest, ok := w.tryAll(ctx, uids[1:]...)
	if !ok {
		endFirst()
		return nil, nil, false
	}
	return ctx, func() { endRest(); endFirst() }, true
}

func (w *work) cancel(uid string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if running := w.jobs[uid]; running != nil {
		running.stop()
	}
}
