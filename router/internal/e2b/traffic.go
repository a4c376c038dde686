package e2b

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
	"github.com/paddock-sandbox/paddock/router/internal/route"
)

// The headers with which E2B's SDKs send commands, files and code.
const (
	headerSandboxID, headerPort = "E2b-Sandbox-Id", "E2b-Sandbox-Port"
	headerToken                 = "X-Access-Token"
	// HeaderTrafficToken also opens a private preview.
	HeaderTrafficToken = "E2b-Traffic-Access-Token"
)

const filesPath, healthPath = "/files", "/health"

// runsNoCode matches the interpreter's calls for which E2B's SDKs send only the traffic token.
var runsNoCode = regexp.MustCompile(`^/(health|contexts(/[\w-]+(/restart)?)?)$`)

// Address is a port of a sandbox, as E2B's SDKs name it. A signed link has no ID.
type Address struct {
	ID   string
	Port uint16
}

// IsTraffic reports whether a request is from one of E2B's SDKs, or by a link that one made, to a sandbox.
func IsTraffic(r *http.Request) bool {
	return r.Header.Get(routerwire.HeaderID) == "" && (r.Header.Get(headerSandboxID) != "" || isLink(r))
}

func isLink(r *http.Request) bool {
	return r.Header.Get(headerSandboxID) == "" && r.URL.Path == filesPath && r.URL.Query().Has("signature")
}

// AddressOf reads such a request's headers.
func AddressOf(r *http.Request) (Address, error) {
	at := Address{r.Header.Get(headerSandboxID), guestwire.Envd.KnownPort()}
	if asked := r.Header.Get(headerPort); asked != "" {
		port, err := strconv.ParseUint(asked, 10, 16)
		if err != nil || port == 0 {
			return at, badRequest("%s must be a number from 1 to 65535", headerPort)
		}
		at.Port = uint16(port)
	}
	return at, nil
}

// Admit authenticates a request from an E2B SDK to a sandbox, and removes its credentials. The route that it returns
// lacks only the request's own path and timeout.
func (a *API) Admit(r *http.Request, at Address, entry *audit.Entry) (route.Route, error) {
	key, id, err := a.authenticate(r, at)
	if err != nil {
		return route.Route{}, err
	}
	note(entry, key)
	to := route.Route{Port: at.Port}
	switch at.Port {
	case guestwire.Envd.KnownPort():
		if guestwire.DialectOf(r.Method, r.URL.EscapedPath()) != guestwire.Envd {
			return to, notServed("%.20s %.200s in a sandbox", r.Method, r.URL.Path)
		}
	case guestwire.Interpreter.KnownPort():
		to.Target = guestwire.InterpreterPrefix
	default:
		to.NeverGuest = true
	}
	doesWork := to.NeverGuest || r.URL.Path != healthPath
	s, err := a.reachable(r.Context(), key.Namespace, id, doesWork)
	// A loss is reported only once, so report it only to the holder of the access token.
	if err == nil && doesWork && !isLink(r) && tokenFor(r, at) == accessToken {
		err = a.tellLoss(r.Context(), s)
	}
	if err != nil {
		return to, asTrafficError(err)
	}
	user, _, _ := r.BasicAuth()
	for _, name := range []string{headerToken, HeaderTrafficToken, headerAPIKey, guestwire.HeaderUser} {
		r.Header.Del(name)
	}
	if user != "" && !isLink(r) { // A link reaches only what it was signed for.
		r.Header.Set(guestwire.HeaderUser, user)
	}
	return s.routed(to), nil
}

// routed fills in the sandbox's part of a route.
func (s *sandbox) routed(to route.Route) route.Route {
	to.Namespace, to.Name, to.ClaimUID = s.Namespace, s.Status.Sandbox.Name, string(s.UID)
	if to.NeverGuest {
		to.Host = s.Previews.hostFor(to.Port)
	}
	return to
}

func asTrafficError(err error) error {
	if errors.Is(err, errNotFound) {
		return notRunning("it has been killed, or has reached its timeout")
	}
	return err
}

// tokenFor says which token a request is judged by.
func tokenFor(r *http.Request, at Address) tokenKind {
	switch at.Port {
	case guestwire.Envd.KnownPort():
		return accessToken
	case guestwire.Interpreter.KnownPort():
		if r.Header.Get(headerToken) != "" || !runsNoCode.MatchString(r.URL.EscapedPath()) {
			return accessToken
		}
	}
	return trafficToken
}

func (a *API) authenticate(r *http.Request, at Address) (key *v1alpha1.SandboxKey, id string, err error) {
	secret, err := a.issuer.LastingSecret(r.Context())
	if err != nil {
		return nil, "", err
	}
	if isLink(r) && at.Port == guestwire.Envd.KnownPort() {
		return a.byLink(secret, r, at.ID)
	}
	kind, header := tokenFor(r, at), headerToken
	if kind == trafficToken {
		header = HeaderTrafficToken
	}
	key, err = a.byToken(secret, kind, r.Header.Get(header), at.ID)
	return key, at.ID, err
}

// reachable returns a sandbox that is not paused. A request that does work may resume it.
func (a *API) reachable(ctx context.Context, namespace, id string, doesWork bool) (*sandbox, error) {
	var s *sandbox
	if claim := a.claims.get(namespace, id); claim != nil {
		s = sandboxOf(claim)
	}
	// The watch may be behind the replica that has just created, resumed or extended the sandbox.
	if s == nil || s.Status.Sandbox.Name == "" || s.paused() || ended(s.SandboxClaim) {
		if !a.lookups.Allow(id) {
			return nil, refusal(http.StatusTooManyRequests,
				"too many requests for sandboxes that are not running; try again in a second")
		}
		var err error
		if s, err = a.lookUp(ctx, namespace, id); err == nil {
			err = a.reread(ctx, s)
		}
		if err != nil {
			return nil, err
		}
	}
	if s.paused() {
		if !s.AutoResume || !doesWork {
			return nil, notRunning("it is paused; connect to it to resume it")
		}
		return s, a.resume(ctx, s, max(s.Timeout, defaultTimeout))
	}
	return s, nil
}

// tellLoss fails the first request after a sandbox has lost memory or files. E2B's SDKs have no other way to learn of
// the loss.
func (a *API) tellLoss(ctx context.Context, s *sandbox) error {
	loss := routerwire.LossOf(s.Status.Conditions)
	if !loss.Time.After(s.ToldLoss) {
		return nil
	}
	var told time.Time
	if err := a.update(ctx, s, func() { told, s.ToldLoss = s.ToldLoss, loss.Time }); err != nil || !loss.Time.After(told) {
		return err
	}
	variables := ""
	if loss.Files {
		variables = " The variables that it was created with may be gone too."
	}
	return refusal(http.StatusInternalServerError,
		"this request was not run, and the next will be: the sandbox has lost work. %s%s", loss.Message, variables)
}
