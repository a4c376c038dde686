package router

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock-sandbox/paddock/internal/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
	"github.com/paddock-sandbox/paddock/router/internal/auth"
	"github.com/paddock-sandbox/paddock/router/internal/e2b"
	"github.com/paddock-sandbox/paddock/router/internal/find"
	"github.com/paddock-sandbox/paddock/router/internal/forward"
	"github.com/paddock-sandbox/paddock/router/internal/route"
	"github.com/paddock-sandbox/paddock/router/internal/scoped"
	"github.com/paddock-sandbox/paddock/router/internal/slots"
	"github.com/paddock-sandbox/paddock/router/internal/wake"
)

// refusedBodyWait bounds how long a refused caller can hold a connection by trickling a body.
const refusedBodyWait = 30 * time.Second

// handler takes a request through the stages: parse, authenticate, authorise, find, wake, forward, audit.
type handler struct {
	parser        route.Parser
	api           *e2b.API
	authenticator *auth.Authenticator
	issuer        *scoped.Issuer
	finder        *find.Finder
	slots         *slots.Table
	keeper        *wake.Keeper
	forwarder     *forward.Forwarder
	requests      *prometheus.CounterVec
	routing       prometheus.Histogram
	audit         *audit.Log
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if route.IsOwn(r, "/healthz") && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		healthy(w, r)
		return
	}
	// The result stands if forwarding panics, which is how net/http cuts a response.
	entry := &audit.Entry{Began: time.Now(), Source: r.RemoteAddr, Method: r.Method, Target: r.URL.Path, Result: resultAborted}
	serve, success, refuse := h.relay, resultForwarded, refuse
	defer func() {
		h.requests.WithLabelValues(entry.Result).Inc()
		h.audit.Record(entry)
		if success != resultServed { // A call of the sandbox API has a span of its own.
			recordSpan(r, entry)
		}
	}()
	switch {
	case route.IsOwn(r, routerwire.TokenPath):
		serve, success = h.mint, resultMinted
	case e2b.IsTraffic(r):
		serve, refuse = h.relayForE2B, refuseAsE2B
	case e2b.IsCall(r, h.parser.PathPrefix):
		serve, success, refuse = h.api.Serve, resultServed, refuseAsE2B
	}
	switch err := serve(w, r, entry); {
	case err == nil:
		entry.Result = success
	case r.Context().Err() != nil:
		panic(http.ErrAbortHandler) // Returning would answer 200 to a caller who is still reading.
	default:
		if r.ProtoMajor == 1 && r.ContentLength != 0 {
			// Otherwise net/http would wait for the body before it sent the answer.
			w.Header().Set("Connection", "close")
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(refusedBodyWait))
		}
		entry.Result, entry.Status = refuse(w, err)
	}
}

func (h *handler) relay(w http.ResponseWriter, r *http.Request, entry *audit.Entry) error {
	to, err := h.parser.Parse(r)
	if err != nil {
		return err
	}
	entry.Namespace, entry.Sandbox, entry.Port, entry.Target = to.Namespace, to.Name, to.Port, to.Target
	caller, err := h.authenticate(r, entry)
	if err != nil {
		return err
	}
	query, err := h.authorize(r.Context(), caller, to.Namespace, to.Name)
	if err != nil {
		return err
	}
	return h.deliver(w, r, entry, to, query)
}

// deliver takes a request that has been authorised to its sandbox.
func (h *handler) deliver(w http.ResponseWriter, r *http.Request, entry *audit.Entry, to route.Route, query find.Query) error {
	query.UID, query.ClaimUID, query.KnownLoss = to.UID, to.ClaimUID, to.KnownLoss
	endpoint, err := h.finder.Find(r.Context(), query)
	if err != nil {
		return err
	}
	entry.UID = endpoint.SandboxUID
	if err := h.slots.Take(to.Namespace, endpoint.SandboxUID); err != nil {
		return err
	}
	defer h.slots.Release(to.Namespace, endpoint.SandboxUID)
	h.routing.Observe(time.Since(entry.Began).Seconds())
	ctx, visit := h.keeper.Open(r.Context(), to.Namespace, endpoint, to.Timeout)
	defer visit.Close()
	body := r.Body
	return visit.Deliver(ctx, query, endpoint, func(ctx context.Context, awake find.Endpoint) error {
		attempt := r.WithContext(ctx)
		attempt.Body = body
		err := h.forwarder.Forward(w, attempt, forward.Delivery{
			Route: to, Pod: forward.Pod{UID: awake.PodUID, IP: awake.IP, GuestPort: awake.GuestPort},
			Title: awake.Title, Loss: awake.Status.Loss,
			Caller: entry.Caller, Via: entry.Via, Status: &entry.Status, NotAPage: entry.Via == e2b.Via,
		})
		if untaken, ok := errors.AsType[forward.UntakenError](err); ok {
			body = untaken.Body
		}
		return err
	})
}

// authenticate judges the request for the entry's namespace, and notes there who sent it.
func (h *handler) authenticate(r *http.Request, entry *audit.Entry) (auth.Caller, error) {
	caller, err := h.authenticator.Authenticate(r, entry.Namespace)
	if err != nil {
		return nil, err
	}
	who := caller.Who()
	entry.Caller, entry.Via, entry.TokenID = who.Name, string(who.Via), who.TokenID
	return caller, nil
}

// authorize returns the query that finds no more than the caller may reach. It
// comes before any lookup, so that a stranger learns nothing and causes no read.
func (h *handler) authorize(ctx context.Context, caller auth.Caller, namespace, name string) (find.Query, error) {
	access, err := caller.Authorize(ctx, auth.Target{
		Namespace: namespace, Name: name, LikelyClaimed: h.finder.LikelyClaimed(ctx, namespace, name),
	})
	if err != nil {
		return find.Query{}, err
	}
	return find.Query{Namespace: namespace, Name: name, ClaimedOnly: access != auth.Granted, OnlyUID: caller.Who().OnlyUID}, nil
}

// refuse writes the router's own answer and returns what to record of it.
func refuse(w http.ResponseWriter, err error) (result string, status int) {
	var answer *routerwire.Error
	if !errors.As(err, &answer) {
		slog.Error("request failed", "error", err)
		answer = apiFailure(err)
	}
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
