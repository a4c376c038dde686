// Package slots bounds the requests that are open at once.
package slots

import (
	"sync"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Table counts open requests. It never queues one.
type Table struct {
	maxTotal, maxNamespace, maxSandbox int

	mu                    sync.Mutex
	total                 int
	namespaces, sandboxes map[string]int
}

// New makes a Table. One namespace may use at most three quarters of total, so that no tenant can shut the others out.
func New(total, perSandbox int) *Table {
	return &Table{
		maxTotal: total, maxNamespace: total - total/4, maxSandbox: perSandbox,
		namespaces: map[string]int{}, sandboxes: map[string]int{},
	}
}

// Take counts a request as open until Release. If that would exceed a limit, it returns an error that names the limit.
func (t *Table) Take(namespace, sandboxUID string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.sandboxes[sandboxUID] >= t.maxSandbox:
		return full("this sandbox", t.maxSandbox)
	case t.total >= t.maxTotal:
		return full("this router", t.maxTotal)
	case t.namespaces[namespace] >= t.maxNamespace:
		return full("this namespace", t.maxNamespace)
	}
	t.total++
	t.namespaces[namespace]++
	t.sandboxes[sandboxUID]++
	return nil
}

// Release undoes a Take that succeeded.
func (t *Table) Release(namespace, sandboxUID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total--
	decrement(t.namespaces, namespace)
	decrement(t.sandboxes, sandboxUID)
}

func decrement(counts map[string]int, key string) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}

func full(what string, limit int) error {
	return routerwire.Errorf(routerwire.CodeTooManyRequests,
		"%s is at its limit of %d open requests; try again when one has ended", what, limit)
}
