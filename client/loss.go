package client

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// LostError means that the sandbox has lost work since the handle was made, for example because it crashed
// or its node died. The call that returns it has done nothing. A handle reports each loss once, and then works again.
type LostError struct {
	// Files is true if the files outside PersistentVolumeClaims were lost. The processes were in any case:
	// all of them, unless Message is api.MessageExecsEnded.
	Files bool `json:"files"`
	// Message has the cause.
	Message string    `json:"message"`
	Time    time.Time `json:"time"`
}

func (e *LostError) Error() string {
	what := "its running processes, but kept its files,"
	if e.Files {
		what = "files and its running processes"
	} else if e.Message == api.MessageExecsEnded {
		what = "some of its processes"
	}
	return fmt.Sprintf("the sandbox lost %s at %s: %s", what, e.Time.UTC().Format(time.RFC3339), e.Message)
}

// lostError returns nil for the zero Loss.
func lostError(loss routerwire.Loss) *LostError {
	if loss.Time.IsZero() {
		return nil
	}
	return new(LostError(loss))
}

// OnLoss has each later loss passed to warn, in place of a *LostError. The call that
// finds the loss carries on once warn has returned.
func (s *Sandbox) OnLoss(warn func(*LostError)) {
	s.losses.mu.Lock()
	defer s.losses.mu.Unlock()
	s.losses.warn = warn
}

// LastLoss returns the latest loss that the handle knows of, or nil. It makes no request.
// After Attach, that may be a loss from before the handle was made, which no call reports.
func (s *Sandbox) LastLoss() *LostError { return lostError(s.losses.latest()) }

// lossTracker remembers the latest loss that a handle knows of. A nil tracker neither asks about losses nor reports them.
type lossTracker struct {
	mu    sync.Mutex
	known routerwire.Loss
	warn  func(*LostError)
}

func (t *lossTracker) latest() routerwire.Loss {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.known
}

// addHeader asks the router to refuse the request if there is a new loss.
func (t *lossTracker) addHeader(header http.Header) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.warn != nil: // The request is to go ahead, and its response names the loss.
	case t.known.Time.IsZero():
		header.Set(routerwire.HeaderKnownLoss, routerwire.NoLoss)
	default:
		header.Set(routerwire.HeaderKnownLoss, t.known.Time.Format(time.RFC3339))
	}
}

// report returns a *LostError if the loss is new and OnLoss has not taken it.
func (t *lossTracker) report(loss routerwire.Loss) error {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	isNew, warn := loss.Time.After(t.known.Time), t.warn
	if isNew {
		t.known = loss
	}
	t.mu.Unlock()
	switch {
	case !isNew:
		return nil
	case warn != nil:
		warn(lostError(loss))
		return nil
	default:
		return lostError(loss)
	}
}

// checkResponse reports the loss that a response names. An error means that the router refused the request for it.
func (t *lossTracker) checkResponse(resp *http.Response) error {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	warns := t.warn != nil
	t.mu.Unlock()
	if !warns && resp.Header.Get(routerwire.HeaderError) != string(routerwire.CodeLost) {
		return nil
	}
	return t.report(routerwire.DecodeLoss(resp.Header.Get(routerwire.HeaderLost)))
}

// ignoringLosses returns a handle for the client's own requests, whose errors the caller may never see.
// A loss is then left for the caller's next call.
func (s *Sandbox) ignoringLosses() *Sandbox {
	quiet := *s
	quiet.losses = nil
	return &quiet
}
