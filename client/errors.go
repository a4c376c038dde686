package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// ErrConnectionLost means that a command was sent, but the connection broke before its exit code came back.
// It may have run, in part or in full, and the client does not run it again.
var ErrConnectionLost = errors.New("lost the connection to the sandbox; the command may have run")

// ErrGone means that the handle's sandbox has been deleted. A later sandbox of the same name needs a handle of its own.
var ErrGone = errors.New("the sandbox has been deleted; claim another, or attach again if its name is back in use")

// ErrAsleep means that a call on a Passive handle found the sandbox asleep or falling asleep, and left it so.
var ErrAsleep = errors.New("the sandbox is asleep, and a passive call does not wake it")

// ClaimError means that a claim was made but never became ready.
type ClaimError struct {
	Namespace, Pool string
	// Status is the last one seen. It is empty if the controller wrote none.
	Status ClaimStatus
	// Err is what ended the wait, such as context.DeadlineExceeded. It is nil if
	// Status itself is final.
	Err error
}

func (e *ClaimError) Error() string {
	text := fmt.Sprintf("no sandbox from pool %s/%s", e.Namespace, e.Pool)
	timedOut := errors.Is(e.Err, context.DeadlineExceeded)
	if timedOut {
		text += " in time"
	} else if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	if e.Status.Reason != "" {
		text += ": " + e.Status.Reason + ": " + e.Status.Message
	} else if timedOut {
		text += ": the claim has no status; check that Paddock's controller is running, with `paddock doctor`"
	}
	return text
}

func (e *ClaimError) Unwrap() error { return e.Err }

// SaveError means that a sandbox was not saved. The sandbox still runs.
type SaveError struct {
	// Reason is SaveFailed or, for a snapshot of a sandbox that can't have one, Refused.
	Reason, Message string
}

func (e *SaveError) Error() string { return e.Reason + ": " + e.Message }

// LossyError means that Suspend was refused because it would lose work. Nothing has changed.
type LossyError struct {
	// Files is true if files would be lost as well as processes.
	Files bool
	// Message says what would be lost, and why.
	Message string
}

func (e *LossyError) Error() string {
	fix := "To lose nothing, let its processes finish first"
	if e.Files {
		fix = "Leave it running, or copy out what you need"
	}
	return fmt.Sprintf("%s. %s. To accept the loss, use `paddock suspend --discard` or SuspendAndDiscard",
		strings.TrimSuffix(e.Message, "."), fix)
}

// ForkError means that a fork did not start with all that its snapshot holds.
type ForkError struct {
	Namespace, Snapshot string
	// Status is the last one seen, such as SnapshotUnavailable or MemoryLost. It may be empty.
	Status ClaimStatus
	// Err is what ended the attempt. It is nil if Status itself is final.
	Err error
}

func (e *ForkError) Error() string {
	return fmt.Sprintf("no fork from snapshot %s/%s: %v", e.Namespace, e.Snapshot, e.Status.explain(cmp.Or(e.Err, errFinalStatus)))
}

func (e *ForkError) Unwrap() error { return e.Err }

// StartError means that the sandbox could not start a command.
type StartError struct {
	// ExitCode is what a shell would report: 127 if the program is missing, else 126.
	ExitCode int
	Message  string
}

func (e *StartError) Error() string { return e.Message }

// OutputLostError means that a background process wrote more than the sandbox keeps before anyone read it.
type OutputLostError struct{ Bytes int64 }

func (e *OutputLostError) Error() string {
	return fmt.Sprintf("%d bytes of output were no longer kept; send long output to a file", e.Bytes)
}

// RequestError is a refusal by the router or the sandbox. It matches
// fs.ErrNotExist for a missing file or process, fs.ErrPermission for a path or a
// sandbox that the caller may not use, ErrGone for a sandbox that has been deleted, ErrAsleep for one
// that a passive call left asleep, and errors.ErrUnsupported if the sandbox was started by a release that lacks the call.
type RequestError struct {
	StatusCode int
	// Reason is set if the router refused: for example Forbidden, NotReady, Suspended, Quarantined or Expired.
	Reason  string
	Message string

	fromGuest, unsupported bool
}

func (e *RequestError) Error() string { return e.Message }

// Is supports errors.Is.
func (e *RequestError) Is(target error) bool {
	return target == errors.ErrUnsupported && e.unsupported ||
		target == ErrGone && e.Reason == string(routerwire.CodeNotFound) ||
		target == ErrAsleep && e.Reason == string(routerwire.CodeAsleep) ||
		target == fs.ErrNotExist && e.fromGuest && e.StatusCode == http.StatusNotFound ||
		target == fs.ErrPermission && e.StatusCode == http.StatusForbidden
}

func refusal(resp *http.Response) *RequestError {
	e := &RequestError{StatusCode: resp.StatusCode}
	if refused := routerwire.ReadError(resp); refused != nil {
		e.Reason, e.Message = string(refused.Code), refused.Detail
		return e
	}
	var body guestwire.Error
	if json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&body) == nil && body.Message != "" {
		if strings.HasPrefix(body.Message, guestwire.NoSuchCall) {
			e.Message, e.unsupported = "the sandbox's guest is too old for this; upgrade Paddock, and claim a new sandbox", true
			return e
		}
		e.Message, e.fromGuest = body.Message, true
		return e
	}
	e.Message = fmt.Sprintf("unexpected answer %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	if resp.StatusCode < http.StatusInternalServerError {
		e.Message += fmt.Sprintf(`; check that the sandbox's template has the annotation "%s: %s"`, api.AnnotationGuest, api.GuestInject)
	}
	return e
}
