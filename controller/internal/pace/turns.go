package pace

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// perNamespace is how many reconciles one namespace may run at once. More would not make a busy API server any faster,
// and would delay the writes of every other namespace.
const perNamespace = 8

// InTurns keeps one namespace's flood of work from taking all of a reconciler's workers, or the front of its queue.
func InTurns(next reconcile.Reconciler, waker Waker) reconcile.Reconciler {
	return &turns{next: next, waker: waker, namespaces: map[string]*namespace{}, states: map[types.NamespacedName]state{}}
}

type turns struct {
	next  reconcile.Reconciler
	waker Waker

	mu         sync.Mutex
	namespaces map[string]*namespace
	states     map[types.NamespacedName]state
}

type namespace struct {
	// taken counts the running reconciles, plus the turns given to objects that have not started yet.
	taken   int
	waiting []types.NamespacedName
}

type state int

const (
	waiting state = iota + 1
	// called means that the object has been handed a turn, and is in the reconciler's queue.
	called
)

func (t *turns) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if !t.take(request.NamespacedName) {
		return reconcile.Result{}, nil
	}
	defer t.handOn(request.Namespace)
	return t.next.Reconcile(ctx, request)
}

func (t *turns) take(key types.NamespacedName) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.namespaces[key.Namespace]
	if n == nil {
		n = &namespace{}
		t.namespaces[key.Namespace] = n
	}
	switch {
	case t.states[key] == called:
		delete(t.states, key)
	case t.states[key] == waiting:
		return false
	case n.taken < perNamespace:
		n.taken++
	default:
		t.states[key], n.waiting = waiting, append(n.waiting, key)
		return false
	}
	return true
}

func (t *turns) handOn(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.namespaces[name]
	if len(n.waiting) > 0 {
		key := n.waiting[0]
		t.states[key], n.waiting = called, n.waiting[1:]
		t.waker.Ring(key)
	} else if n.taken--; n.taken == 0 {
		delete(t.namespaces, name)
	}
}
