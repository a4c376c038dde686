package forward

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/router/internal/route"
)

const (
	// guestCalls starts the path of each call that only Paddock's guest serves.
	guestCalls = "/paddock/v1/"
	// maxCopiedBody is the largest body that is copied, so that the request can be resent if the guest did not run it.
	maxCopiedBody = 16 << 10
)

// errNotRun is the answer of a guest that was stopped while it was frozen.
var errNotRun = errors.New("the guest did not run the request")

// UntakenError means that the request certainly did not run. It may be sent again, with Body as its body.
type UntakenError struct {
	error
	Body io.ReadCloser
	// refused means that nothing listens where the request was to go.
	refused bool
}

func (e UntakenError) Unwrap() error { return e.error }

// actsOnlyOnBody reports whether a request does nothing until its body, or a WebSocket's first frame, arrives. Only the
// guest's own calls are known to work that way. It matters because a frozen guest's kernel still accepts a request's
// headers.
func actsOnlyOnBody(r *http.Request, to route.Route) bool {
	return !to.NeverGuest && strings.HasPrefix(to.Target, guestCalls) &&
		(r.Method == http.MethodGet || r.ContentLength != 0) && !isGRPC(r)
}

func saysNotRun(resp *http.Response) bool {
	return resp.StatusCode == http.StatusServiceUnavailable && resp.Header.Get(guestwire.HeaderNotRun) != ""
}

// lentBody wraps the caller's body for one attempt, and tracks whether the body can be sent again.
type lentBody struct {
	body io.ReadCloser
	// copyLength is the body's length if a copy is kept, and otherwise zero.
	copyLength int64

	mu              sync.Mutex
	touched, closed bool
	copied          []byte
}

func lend(r *http.Request) *lentBody {
	b := &lentBody{body: r.Body}
	if r.ContentLength > 0 && r.ContentLength <= maxCopiedBody {
		b.copyLength = r.ContentLength
	}
	return b
}

func (b *lentBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	closed := b.closed
	b.touched = b.touched || !closed
	b.mu.Unlock()
	if closed {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.body.Read(p)
	if b.copyLength > 0 {
		b.mu.Lock()
		b.copied = append(b.copied, p[:n]...)
		b.mu.Unlock()
	}
	return n, err
}

// Close leaves a body that is unread open for the next attempt.
func (b *lentBody) Close() error {
	if _, unread := b.takeBack(); unread {
		return nil
	}
	return b.body.Close()
}

// takeBack stops the attempt from reading further. It returns the whole body, or nil if a part was read and not copied.
func (b *lentBody) takeBack() (whole io.ReadCloser, unread bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	switch {
	case !b.touched:
		return b.body, true
	case b.copyLength > 0 && int64(len(b.copied)) == b.copyLength:
		return io.NopCloser(bytes.NewReader(b.copied)), false
	default:
		return nil, false
	}
}
