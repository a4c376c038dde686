package forward

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/paddock-sandbox/paddock/router/internal/route"
)

// guestCalls starts the path of each call that only Paddock's guest serves.
const guestCalls = "/paddock/v1/"

// UntakenError is a failure after which nothing can have run, and the request is still whole. It may be sent again.
type UntakenError struct{ error }

func (e UntakenError) Unwrap() error { return e.error }

// actsOnlyOnBody reports whether a request does nothing until its body, or a WebSocket's first frame, arrives.
// That is known only of the guest's own calls. A frozen guest's kernel still accepts a request's head.
func actsOnlyOnBody(r *http.Request, to route.Route) bool {
	return strings.HasPrefix(to.Target, guestCalls) && (r.Method == http.MethodGet || r.ContentLength != 0)
}

// lentBody is the caller's body for the length of one attempt. If the attempt reads none of it, the next can have it.
type lentBody struct {
	io.ReadCloser
	state atomic.Int32
}

// The states of a lentBody.
const (
	unread = iota
	taken
	returned
)

func (b *lentBody) Read(p []byte) (int, error) {
	if b.state.CompareAndSwap(unread, taken); b.state.Load() != taken {
		return 0, errors.New("the attempt is over")
	}
	return b.ReadCloser.Read(p)
}

func (b *lentBody) Close() error {
	if b.takeBack() {
		return nil
	}
	return b.ReadCloser.Close()
}

// takeBack reports whether the body is unread. If so, this attempt can no longer read it.
func (b *lentBody) takeBack() bool {
	b.state.CompareAndSwap(unread, returned)
	return b.state.Load() == returned
}
