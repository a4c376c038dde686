package routerwire

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// Code says, for programs, why the router answered instead of the sandbox.
type Code string

// With every code but CodeTimeout and CodeConnectionLost, the request never
// reached the sandbox, so sending it again cannot run anything twice.
const (
	CodeBadRequest      Code = "BadRequest"      // 400
	CodeUnauthenticated Code = "Unauthenticated" // 401
	CodeForbidden       Code = "Forbidden"       // 403
	CodeUnclaimed       Code = "Unclaimed"       // 403: a warm pool's spare
	CodeQuarantined     Code = "Quarantined"     // 403: stopped after an alert
	CodeLost            Code = "Lost"            // 409: the sandbox lost work that the caller does not know of
	CodeTooManyRequests Code = "TooManyRequests" // 429
	CodeInternal        Code = "Internal"        // 500
	CodeNotFound        Code = "NotFound"        // 502: no such name, or another UID
	CodeNotReady        Code = "NotReady"        // 502
	CodeAsleep          Code = "Asleep"          // 502: only for a request with HeaderPassive
	CodeSuspended       Code = "Suspended"       // 502
	CodeExpired         Code = "Expired"         // 502
	CodeFinished        Code = "Finished"        // 502: the pod has exited
	CodeUnreachable     Code = "Unreachable"     // 502: no connection was made
	CodeWakeTimeout     Code = "WakeTimeout"     // 503: the sandbox is asleep, and did not wake in time
	CodeUnavailable     Code = "Unavailable"     // 503: the router needs the API server for this, and got no answer
	CodeConnectionLost  Code = "ConnectionLost"  // 502: the request may have run
	CodeTimeout         Code = "Timeout"         // 504: the request may have run
)

// Status is the HTTP status that goes with the code.
func (c Code) Status() int {
	switch c {
	case CodeBadRequest:
		return http.StatusBadRequest
	case CodeUnauthenticated:
		return http.StatusUnauthorized
	case CodeForbidden, CodeUnclaimed, CodeQuarantined:
		return http.StatusForbidden
	case CodeLost:
		return http.StatusConflict
	case CodeTooManyRequests:
		return http.StatusTooManyRequests
	case CodeInternal:
		return http.StatusInternalServerError
	case CodeWakeTimeout, CodeUnavailable:
		return http.StatusServiceUnavailable
	case CodeTimeout:
		return http.StatusGatewayTimeout
	default:
		return http.StatusBadGateway
	}
}

// Error is an answer from the router itself. Its JSON form is the response body.
type Error struct {
	Code   Code   `json:"-"`
	Detail string `json:"detail"`
	// Loss is set with CodeLost, and travels in HeaderLost.
	Loss Loss `json:"-"`
}

// Errorf makes an Error with a formatted detail.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Detail }

const maxErrorBody = 64 << 10

// ReadError returns the router's own answer, consuming the body. When the
// response came from the sandbox it returns nil and leaves the body unread.
func ReadError(resp *http.Response) *Error {
	code := Code(resp.Header.Get(HeaderError))
	if code == "" {
		return nil
	}
	e := &Error{Code: code, Loss: DecodeLoss(resp.Header.Get(HeaderLost))}
	if resp.Body == nil || json.NewDecoder(io.LimitReader(resp.Body, maxErrorBody)).Decode(e) != nil || e.Detail == "" {
		e.Detail = "the router answered " + resp.Status + " (" + string(code) + ")"
	}
	return e
}
