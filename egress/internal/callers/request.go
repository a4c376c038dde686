package callers

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/internal/egresswire"
)

const (
	// confirmRate is how many reads a second one spare can cause.
	confirmRate    = 10
	confirmTimeout = 5 * time.Second
)

// confirmation lets the callers of Confirm share reads.
type confirmation struct {
	mu    sync.Mutex
	reads *rate.Limiter
	// began is when the last read began, and err is how it ended.
	began time.Time
	err   error
}

// SetRequest records the network settings of a Sandbox that is not a spare.
func (d *Directory) SetRequest(sandbox types.UID, request egresswire.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	before, known := d.requests[sandbox]
	d.requests[sandbox] = request
	if known && sameRequest(before, request) {
		return
	}
	for _, e := range d.pods {
		if e.SandboxUID == sandbox {
			d.give(e, request)
		}
	}
}

func (d *Directory) forgetRequest(sandbox types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.requests, sandbox)
}

func (d *Directory) give(e *entry, request egresswire.Request) {
	if !sameRequest(e.request, request) {
		e.request = request
		d.refresh(e)
	}
}

func sameRequest(a, b egresswire.Request) bool {
	return slices.Equal(a.Allow, b.Allow) && slices.Equal(a.Deny, b.Deny)
}

func (d *Directory) watched(sandbox *Sandbox) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	_, known := d.requests[sandbox.UID]
	return known
}

// Confirm makes sure that a sandbox's Policy has its claim's settings. A warm claim's first command can get here
// before the watch tells of the claim, so a sandbox that still looks like a spare is read afresh.
func (d *Directory) Confirm(ctx context.Context, sandbox *Sandbox) *allow.Denial {
	if d.watched(sandbox) {
		return nil
	}
	asked, c := time.Now(), &sandbox.confirmation
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.began.After(asked) {
		// Others are waiting for this read too, so it outlasts its caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmTimeout)
		defer cancel()
		if c.err = c.reads.Wait(ctx); c.err == nil {
			c.began = time.Now()
			c.err = d.reread(ctx, sandbox)
		}
	}
	if c.err == nil || d.watched(sandbox) {
		return nil
	}
	sandbox.FloodLog.Do(func() {
		slog.Warn("a Sandbox cannot be read, so its traffic is refused", "namespace", sandbox.Namespace, "sandbox", sandbox.Name, "error", c.err)
	})
	return allow.Denyf(allow.UnknownCaller, "This sandbox's own network settings cannot be read from the Kubernetes API. Try again.")
}

func (d *Directory) reread(ctx context.Context, sandbox *Sandbox) error {
	request, err := d.readRequest(ctx, sandbox)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	// Once the watch knows the Sandbox, it alone is followed, since it tells of changes in order.
	if _, known := d.requests[sandbox.UID]; !known && d.pods[sandbox.Pod] != nil {
		d.give(d.pods[sandbox.Pod], request)
	}
	return nil
}
