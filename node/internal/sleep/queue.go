package sleep

import (
	"context"
	"log/slog"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// uidQueue runs one job for one snapshot's folder at a time. A folder may have no object, so no controller can do this.
type uidQueue struct {
	workqueue.TypedRateLimitingInterface[string]
	name string
	// job returns when to run it again, if ever.
	job func(ctx context.Context, uid string) (time.Duration, error)
}

func newUIDQueue(name string, job func(context.Context, string) (time.Duration, error)) *uidQueue {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, 5*time.Minute)
	return &uidQueue{workqueue.NewTypedRateLimitingQueue(backoff), name, job}
}

// Start works until ctx ends.
func (q *uidQueue) Start(ctx context.Context) error {
	defer context.AfterFunc(ctx, q.ShutDown)()
	for {
		uid, shutDown := q.Get()
		if shutDown || ctx.Err() != nil {
			return nil
		}
		if wait, err := q.job(ctx, uid); err != nil && ctx.Err() == nil {
			slog.Error("cannot "+q.name+" a snapshot; will try again", "uid", uid, "error", err)
			q.AddRateLimited(uid)
		} else if q.Forget(uid); wait > 0 {
			q.AddAfter(uid, wait)
		}
		q.Done(uid)
	}
}
