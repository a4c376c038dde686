package router

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/e2b"
)

// refuse writes the router's own answer and returns what to record of it.
func refuse(w http.ResponseWriter, err error) (result string, status int) {
	answer := asRouterError(err)
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set(routerwire.HeaderError, string(answer.Code))
	switch answer.Code {
	case routerwire.CodeUnauthenticated:
		header.Set("WWW-Authenticate", "Bearer")
	case routerwire.CodeTooManyRequests, routerwire.CodeWakeTimeout, routerwire.CodeUnavailable:
		header.Set("Retry-After", "1")
	case routerwire.CodeLost:
		header.Set(routerwire.HeaderLost, answer.Loss.Encode())
	}
	w.WriteHeader(answer.Code.Status())
	body := json.NewEncoder(w)
	body.SetEscapeHTML(false)
	_ = body.Encode(answer) // It fails only if the caller has left.
	return string(answer.Code), answer.Code.Status()
}

// apiFailure tells an API server that is away, which waiting mends, from one that refuses the router.
func apiFailure(err error) *routerwire.Error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if answered && status.Status().Code < http.StatusInternalServerError && !apierrors.IsTooManyRequests(err) {
		return &routerwire.Error{Code: routerwire.CodeInternal, Detail: "the Kubernetes API refused the router; its log has the cause"}
	}
	return &routerwire.Error{
		Code: routerwire.CodeUnavailable,
		Detail: "the Kubernetes API gives the router no answer; until it does, " +
			"only callers that the router has checked lately can reach sandboxes, and only running ones",
	}
}

// asRouterError puts any failure in the router's form, the sandbox API's refusals included.
func asRouterError(err error) *routerwire.Error {
	if answer, ok := errors.AsType[*routerwire.Error](err); ok {
		return answer
	}
	if refused, ok := errors.AsType[*e2b.Error](err); ok {
		switch refused.Code {
		case http.StatusUnauthorized:
			return &routerwire.Error{Code: routerwire.CodeUnauthenticated, Detail: refused.Message}
		case http.StatusTooManyRequests:
			return &routerwire.Error{Code: routerwire.CodeTooManyRequests, Detail: refused.Message}
		default:
			return &routerwire.Error{Code: routerwire.CodeNotReady, Detail: refused.Message}
		}
	}
	slog.Error("request failed", "error", err)
	return apiFailure(err)
}
