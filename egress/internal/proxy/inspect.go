package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/egress/internal/mask"
	"github.com/paddock-sandbox/paddock/egress/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/runtime/connlimit"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// inspector is the handler of the requests on one connection to a host that has path rules, secrets or an identity.
type inspector struct {
	*exchange
	secure    bool
	transport http.RoundTripper

	mu sync.Mutex
	// logged has the names of the secrets whose use on this connection has already been logged.
	logged     map[string]bool
	token      identityToken
	lastMask   *mask.Mask
	lastHidden []mask.Spelling
}

func (e *exchange) inspector(secure bool, transport http.RoundTripper) *inspector {
	return &inspector{exchange: e, secure: secure, transport: transport, logged: map[string]bool{}}
}

// request is one request on its way through the chain.
type request struct {
	*inspector
	in     *http.Request
	ctx    context.Context
	cancel context.CancelCauseFunc
	route  allow.Route
	// set has the headers that replace the caller's. A header with no values is removed.
	set http.Header
	// used has the secrets that were added to the request, by name. hidden has the texts to mask in the response.
	used   map[string]*secrets.Secret
	hidden []mask.Spelling
	mask   *mask.Mask
}

// chain is what each request must pass, in order, before any of it is sent.
var chain = []func(*request) *allow.Denial{
	(*request).checkAuthority,
	(*request).checkRules,
	(*request).addSecrets,
	(*request).addIdentity,
	(*request).keepAnswerReadable,
	(*request).followPolicy,
}

func (i *inspector) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	r := &request{inspector: i, in: in, set: http.Header{}, used: map[string]*secrets.Secret{}}
	r.ctx, r.cancel = context.WithCancelCause(in.Context())
	defer r.cancel(nil)
	for _, step := range chain {
		if denial := step(r); denial != nil {
			r.refuse(w, denial)
			return
		}
	}
	r.logSecrets()
	defer func() { // Deferred, because a response that is cut short ends in a panic.
		if denial, ok := errors.AsType[*allow.Denial](context.Cause(r.ctx)); ok && i.ctx.Err() == nil {
			r.Log.Deny(r.Request, denial)
		}
	}()
	relay := httputil.ReverseProxy{
		Rewrite: r.rewrite, Transport: r, ModifyResponse: r.clean, BufferPool: &buffers, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if r.ctx.Err() != nil {
				panic(http.ErrAbortHandler) // Returning would send an empty 200.
			}
			r.refuse(w, err)
		},
	}
	w.Header()["Content-Type"] = nil // Otherwise net/http guesses one where the server sent none.
	relay.ServeHTTP(w, in.WithContext(r.ctx))
}

func (i *inspector) origin() *url.URL {
	scheme, port := "http", uint16(80)
	if i.secure {
		scheme, port = "https", 443
	}
	if i.Port == port {
		return &url.URL{Scheme: scheme, Host: i.name()}
	}
	return &url.URL{Scheme: scheme, Host: i.name() + ":" + strconv.Itoa(int(i.Port))}
}

// checkAuthority refuses a request whose Host is not the connection's, since it could reach another site on the same
// server.
func (r *request) checkAuthority() *allow.Denial {
	asked := url.URL{Host: r.in.Host}
	name, _ := egresswire.CanonicalName(asked.Hostname())
	if port := asked.Port(); name != r.name() || (port != "" && port != strconv.Itoa(int(r.Port))) {
		return allow.Denyf(allow.HostMismatch,
			"This connection is to %s, and the request is for %.260q. Open another for that host.", r.origin().Host, r.in.Host)
	}
	if r.in.Method == http.MethodConnect || r.in.Method == http.MethodTrace ||
		!strings.HasPrefix(cmp.Or(r.in.URL.Path, "/"), "/") || r.in.URL.Opaque != "" {
		return allow.Denyf(allow.BadRequest,
			"Egress inspects requests to %s, so it does not forward CONNECT, TRACE or a request without a path.", r.name())
	}
	return r.Directory.Confirm(r.ctx, r.Sandbox)
}

// overrides are the headers with which common servers let a request override its method, path or host.
var overrides = []string{
	"X-Http-Method-Override",
	"X-Http-Method",
	"X-Method-Override",
	"X-Original-Url",
	"X-Rewrite-Url",
	"X-Host",
}

func (r *request) routeBy(policy *allow.Policy) (allow.Route, *allow.Denial) {
	return policy.Route(r.Host, r.Port, r.in.Method, cmp.Or(r.in.URL.EscapedPath(), "/"))
}

func (r *request) checkRules() (denial *allow.Denial) {
	if r.route, denial = r.routeBy(r.Sandbox.Policy()); denial != nil || r.route.Rule == "" {
		return denial
	}
	for name := range r.in.Header {
		if slices.Contains(overrides, fieldName(name)) {
			return allow.Denyf(allow.PathNotAllowed,
				"The header %s could get a request past the rule %s. Leave it out.", name, r.route.Rule)
		}
	}
	if hasMethodParameter(r.in.URL.RawQuery) {
		return allow.Denyf(allow.PathNotAllowed,
			"The parameter _method could get a request past the rule %s. Leave it out.", r.route.Rule)
	}
	return nil
}

// hasMethodParameter reports whether a query has the parameter _method. It parses more leniently than url.ParseQuery,
// as servers do: some split at a semicolon, and PHP reads a dot as an underscore.
func hasMethodParameter(query string) bool {
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		escaped, _, _ := strings.Cut(pair, "=")
		name, _ := url.QueryUnescape(escaped)
		if strings.EqualFold(strings.ReplaceAll(strings.TrimSpace(name), ".", "_"), "_method") {
			return true
		}
	}
	return false
}

// followPolicy cancels an open request if the policy changes to refuse it, or to withdraw one of its secrets.
func (r *request) followPolicy() *allow.Denial {
	r.followSecrets()
	return r.Sandbox.Hold(r.ctx, r.cancel, func(policy *allow.Policy) *allow.Denial {
		route, denial := r.routeBy(policy)
		for name := range r.used {
			if denial == nil && !slices.Contains(route.Secrets, name) {
				return r.notGranted(name)
			}
		}
		return denial
	})
}

func (r *request) rewrite(p *httputil.ProxyRequest) {
	origin := r.origin()
	p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.User, p.Out.Host = origin.Scheme, origin.Host, nil, origin.Host
	// ReverseProxy drops the parts of a query that it cannot parse, which are the server's business.
	p.Out.URL.RawQuery = p.In.URL.RawQuery
	// Allow only WebSocket upgrades. After any other, the connection would carry requests that egress cannot inspect.
	if !strings.EqualFold(p.Out.Header.Get("Upgrade"), "websocket") {
		p.Out.Header.Del("Upgrade")
		p.Out.Header.Del("Connection")
	}
	for name, values := range r.set {
		if p.Out.Header[name] = values; len(values) == 0 {
			delete(p.Out.Header, name)
		}
	}
}

// RoundTrip drops ReverseProxy's client trace, which would pass on 1xx responses with their headers unmasked.
func (r *request) RoundTrip(out *http.Request) (*http.Response, error) {
	response, err := r.transport.RoundTrip(out.WithContext(r.ctx))
	if err == nil && connlimit.TooManyFields(response.Header, response.Trailer) {
		return nil, errors.Join(connlimit.ErrTooManyFields, response.Body.Close())
	}
	return response, err
}

func (r *request) logSecrets() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name := range r.used {
		if !r.logged[name] {
			line := r.Request
			r.logged[name], line.Secret, line.Rule = true, name, r.route.Rule
			r.Log.Allow(line, allow.BySecret, netip.Addr{}, nil)
		}
	}
}

// refuse answers one request with an error. Unlike exchange.refuse, it does not end the other requests on the
// connection.
func (r *request) refuse(w http.ResponseWriter, err error) {
	if _, denied := errors.AsType[*allow.Denial](err); denied && !r.Sandbox.Requests.Allow() {
		err = rateLimited() // Each refusal is a line of the log.
	} else if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		err = errors.New(unverified.Error() + "; if its authority is a private one, an operator can name it in egress.upstream.caConfigMap")
		r.Log.Allow(r.Request, allow.ByDomain, netip.Addr{}, err)
	} else if !denied && !errors.As(err, new(*dialError)) {
		// Replace the transport's error, which can quote a piece of the response.
		err = errors.New("its answer broke off, or is not HTTP")
	}
	if r.in.ProtoMajor == 1 && r.in.ContentLength != 0 {
		w.Header().Set("Connection", "close")
	}
	r.explain(w, err)
}

// bufferPool spares each request a copy buffer of its own.
type bufferPool struct{ sync.Pool }

const bufferSize = 32 << 10

var buffers = bufferPool{sync.Pool{New: func() any { return new([bufferSize]byte) }}}

func (p *bufferPool) Get() []byte  { return p.Pool.Get().(*[bufferSize]byte)[:] }
func (p *bufferPool) Put(b []byte) { p.Pool.Put((*[bufferSize]byte)(b)) }
