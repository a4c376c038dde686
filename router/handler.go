package router

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock-sandbox/paddock/internal/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/auth"
	"github.com/paddock-sandbox/paddock/router/internal/find"
	"github.com/paddock-sandbox/paddock/router/internal/forward"
	"github.com/paddock-sandbox/paddock/router/internal/route"
)

// refusedBodyWait bounds how long a refused caller can hold a connection by trickling a body.
const refusedBodyWait = 30 * time.Second

// handler takes a request through the stages: parse, authenticate, authorise, find, forward.
type handler struct {
	parser        route.Parser
	authenticator *auth.Authenticator
	finder        *find.Finder
	forwarder     *forward.Forwarder
	requests      *prometheus.CounterVec
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if isHealthCheck(r) {
		healthy(w, r)
		return
	}
	result := resultAborted // Stands if forwarding panics, which is how net/http cuts a response.
	defer func() { h.requests.WithLabelValues(result).Inc() }()
	switch err := h.relay(w, r); {
	case err == nil:
		result = resultForwarded
	case r.Context().Err() != nil:
		panic(http.ErrAbortHandler) // Returning would answer 200 to a caller who is still reading.
	default:
		result = string(refuse(w, r, err))
	}
}

func isHealthCheck(r *http.Request) bool {
	return r.URL.Path == "/healthz" && r.Header.Get(routerwire.HeaderID) == "" &&
		(r.Method == http.MethodGet || r.Method == http.MethodHead)
}

func (h *handler) relay(w http.ResponseWriter, r *http.Request) error {
	to, err := h.parser.Parse(r)
	if err != nil {
		return err
	}
	caller, err := h.authenticator.Authenticate(r, to.Namespace)
	if err != nil {
		return err
	}
	endpoint, err := h.admit(r.Context(), caller, to)
	if err != nil {
		return err
	}
	return h.forwarder.Forward(w, r, to, forward.Pod{UID: endpoint.PodUID, IP: endpoint.IP})
}

// admit authorises before it finds, so that a stranger learns nothing and causes no read.
func (h *handler) admit(ctx context.Context, caller auth.Caller, to route.Route) (find.Endpoint, error) {
	access, err := caller.Authorize(ctx, auth.Target{
		Namespace: to.Namespace, Name: to.Name, LikelyClaimed: h.finder.LikelyClaimed(ctx, to.Namespace, to.Name),
	})
	if err != nil {
		return find.Endpoint{}, err
	}
	return h.finder.Find(ctx, find.Query{Namespace: to.Namespace, Name: to.Name, UID: to.UID, ClaimedOnly: access != auth.Granted})
}

// refuse writes the router's own answer and returns its code.
func refuse(w http.ResponseWriter, r *http.Request, err error) routerwire.Code {
	var answer *routerwire.Error
	if !errors.As(err, &answer) {
		slog.Error("request failed", "error", err)
		answer = &routerwire.Error{Code: routerwire.CodeInternal, Detail: "the router could not consult the Kubernetes API; its log has the cause"}
	}
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set(routerwire.HeaderError, string(answer.Code))
	switch answer.Code {
	case routerwire.CodeUnauthenticated:
		header.Set("WWW-Authenticate", "Bearer")
	case routerwire.CodeTooManyRequests:
		header.Set("Retry-After", "1")
	}
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		// Otherwise net/http would wait for the body before it sent the answer.
		header.Set("Connection", "close")
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(refusedBodyWait))
	}
	w.WriteHeader(answer.Code.Status())
	body := json.NewEncoder(w)
	body.SetEscapeHTML(false)
	_ = body.Encode(answer) // It fails only if the caller has left.
	return answer.Code
}
