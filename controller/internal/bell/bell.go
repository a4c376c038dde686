// Package bell lets one part of the controller requeue an object in another part's reconciler, when no watch event
// would.
package bell

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Bell is a source of events for one reconciler, which has to watch it. The zero Bell is ready for use.
type Bell struct{ queue atomic.Pointer[queue] }

// Start implements source.Source.
func (b *Bell) Start(_ context.Context, q queue) error {
	b.queue.Store(&q)
	return nil
}

// Ring queues an object. It does nothing before the reconciler starts, since every object is reconciled at the start
// anyway.
func (b *Bell) Ring(key types.NamespacedName) {
	if q := b.queue.Load(); q != nil {
		(*q).Add(reconcile.Request{NamespacedName: key})
	}
}
