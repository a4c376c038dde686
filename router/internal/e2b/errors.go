package e2b

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Error is a refusal in E2B's form, whose code is the HTTP status.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

func refusal(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return refusal(http.StatusBadRequest, format, args...)
}

func notServed(format string, args ...any) error {
	return refusal(http.StatusNotImplemented,
		"Paddock does not serve %s; its docs/e2b.md lists what differs from E2B", fmt.Sprintf(format, args...))
}

// errNotFound is also the answer for another namespace's sandbox.
var errNotFound = refusal(http.StatusNotFound, "the sandbox was not found")

// notRunning returns the status and text that E2B's SDKs recognise as "the sandbox is not running".
func notRunning(why string) error {
	return refusal(http.StatusBadGateway, "a running sandbox was not found: %s", why)
}

// ErrorOf puts any failure in E2B's form.
func ErrorOf(err error) *Error {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused
	}
	if routed, ok := errors.AsType[*routerwire.Error](err); ok {
		switch routed.Code {
		case routerwire.CodeNotFound, routerwire.CodeExpired, routerwire.CodeFinished, routerwire.CodeSuspended:
			return ErrorOf(notRunning(routed.Detail))
		default:
			return &Error{routed.Code.Status(), routed.Detail}
		}
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case errors.Is(err, client.ErrGone):
		return ErrorOf(errNotFound)
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{http.StatusGatewayTimeout, err.Error()}
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err): // A quota or an admission policy, whose words name the fix.
		return &Error{int(status.Status().Code), status.Error()}
	case errors.As(err, new(*client.SaveError)), errors.As(err, new(*client.RequestError)):
		return &Error{http.StatusInternalServerError, err.Error()}
	}
	slog.Error("a call of the sandbox API failed", "error", err)
	if answered && status.Status().Code < http.StatusInternalServerError && !apierrors.IsTooManyRequests(err) {
		return &Error{http.StatusInternalServerError, "the Kubernetes API refused the router; the router's log has the cause"}
	}
	return &Error{
		http.StatusServiceUnavailable,
		"the call could not be completed, and may work if it is made again; the router's log has the cause",
	}
}

// Write sends the refusal.
func (e *Error) Write(w http.ResponseWriter) {
	if e.Code == http.StatusTooManyRequests || e.Code == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, e.Code, e)
}
