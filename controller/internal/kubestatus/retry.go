package kubestatus

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Retries decides when a reconciler runs again.
type Retries struct {
	backoff workqueue.TypedRateLimiter[reconcile.Request]
}

// Backoff is short at first and tops out low enough that a fixed cause is noticed soon.
func Backoff() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, 15*time.Second)
}

// NewRetries returns Retries with no history.
func NewRetries() Retries { return Retries{backoff: Backoff()} }

// Result combines a pass's error with the time until its next deadline, if any.
// Problems and conflicts are expected, so they are retried without being logged.
func (r Retries) Result(request reconcile.Request, wait time.Duration, err error) (reconcile.Result, error) {
	retry := false
	for _, cause := range causes(err) {
		problem := AsProblem(cause)
		if problem == nil && !apierrors.IsConflict(cause) {
			return reconcile.Result{}, err
		}
		retry = retry || problem == nil || problem.Transient
	}
	if retry {
		return reconcile.Result{RequeueAfter: Sooner(wait, r.backoff.When(request))}, nil
	}
	r.backoff.Forget(request)
	return reconcile.Result{RequeueAfter: wait}, nil
}

// causes flattens joined errors, so that a permanent error does not hide one that should be retried.
func causes(err error) (list []error) {
	joined, ok := err.(interface{ Unwrap() []error })
	switch {
	case err == nil:
		return nil
	case !ok:
		return []error{err}
	}
	for _, part := range joined.Unwrap() {
		list = append(list, causes(part)...)
	}
	return list
}

// Sooner returns the shorter of two waits, where zero means none.
func Sooner(a, b time.Duration) time.Duration {
	if a <= 0 || b <= 0 {
		return max(a, b, 0)
	}
	return min(a, b)
}
