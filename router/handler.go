package router

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
	"github.com/paddock-sandbox/paddock/router/internal/auth"
	"github.com/paddock-sandbox/paddock/router/internal/buildfiles"
	"github.com/paddock-sandbox/paddock/router/internal/e2b"
	"github.com/paddock-sandbox/paddock/router/internal/find"
	"github.com/paddock-sandbox/paddock/router/internal/forward"
	"github.com/paddock-sandbox/paddock/router/internal/hosts"
	"github.com/paddock-sandbox/paddock/router/internal/preview"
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
	builder       buildfiles.Builder
	authenticator *auth.Authenticator
	issuer        *scoped.Issuer
	finder        *find.Finder
	hosts         *hosts.Collector
	slots         *slots.Table
	// publicSlots counts, once more, the requests to previews that need no credential.
	publicSlots *slots.Table
	domain      preview.Domain
	keeper      *wake.Keeper
	forwarder   *forward.Forwarder
	requests    *prometheus.CounterVec
	routing     prometheus.Histogram
	audit       *audit.Log
}

// responder is one of the things that the router does with a request.
type responder struct {
	serve func(http.ResponseWriter, *http.Request, *audit.Entry) error
	// success is the result if serve returns no error. Otherwise refuse answers, and returns what to record.
	success string
	refuse  func(http.ResponseWriter, error) (result string, status int)
}

func (h *handler) ownResponder(r *http.Request) responder {
	switch {
	case route.IsOwn(r, routerwire.TokenPath):
		return responder{h.mint, resultMinted, refuse}
	case route.IsOwn(r, buildwire.FilesPath):
		return responder{h.serveBuildFiles, resultServed, refuse}
	case e2b.IsTraffic(r):
		return responder{h.relayForE2B, resultForwarded, refuseAsE2B}
	case e2b.IsCall(r, h.parser.PathPrefix):
		return responder{h.api.Serve, resultServed, refuseAsE2B}
	case asksForHosts(r):
		return responder{h.serveHosts, resultServed, refuse}
	default:
		return responder{h.relay, resultForwarded, refuse}
	}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var chosen responder
	switch subdomain, isPreview := h.domain.Subdomain(r.Host); {
	case isPreview:
		chosen = h.previewResponder(r, subdomain)
	case route.IsOwn(r, "/healthz") && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		healthy(w, r)
		return
	default:
		chosen = h.ownResponder(r)
	}
	// The result stands if forwarding panics, which is how net/http cuts a response.
	entry := &audit.Entry{Began: time.Now(), Source: r.RemoteAddr, Method: r.Method, Target: r.URL.Path, Result: resultAborted}
	defer func() {
		h.requests.WithLabelValues(entry.Result).Inc()
		h.audit.Record(entry)
		if chosen.success != resultServed { // A call of the sandbox API has a span of its own.
			recordSpan(r, entry)
		}
	}()
	switch err := chosen.serve(w, r, entry); {
	case err == nil:
		entry.Result = chosen.success
	case r.Context().Err() != nil:
		panic(http.ErrAbortHandler) // Returning would answer 200 to a caller who is still reading.
	default:
		if r.ProtoMajor == 1 && r.ContentLength != 0 {
			// Otherwise net/http would wait for the body before it sent the answer.
			w.Header().Set("Connection", "close")
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(refusedBodyWait))
		}
		entry.Result, entry.Status = chosen.refuse(w, err)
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
	if port := caller.Who().OnlyPort; port != 0 {
		if to.NeverGuest = true; to.Port != port {
			return routerwire.Errorf(routerwire.CodeForbidden, "this token reaches only port %d; name it in %s", port, routerwire.HeaderPort)
		}
	}
	return h.deliver(w, r, entry, to, query, nil)
}

// deliver takes a request that has been authorised to its sandbox. page is nil unless it came to a preview.
func (h *handler) deliver(
	w http.ResponseWriter, r *http.Request, entry *audit.Entry, to route.Route, query find.Query, page *preview.Exchange,
) error {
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
	ctx, visit := h.keeper.Open(r.Context(), to.Namespace, endpoint, to.Timeout, to.Passive)
	defer visit.Close()
	body := r.Body
	return visit.Deliver(ctx, query, endpoint, func(ctx context.Context, awake find.Endpoint) error {
		attempt := r.WithContext(ctx)
		attempt.Body = body
		err := h.forwarder.Forward(w, attempt, forward.Delivery{
			Route: to, Pod: forward.Pod{UID: awake.PodUID, IP: awake.IP, GuestPort: awake.GuestPort},
			Title: awake.Title, Loss: awake.Status.Loss, Preview: page,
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
