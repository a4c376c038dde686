package e2b

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
	"github.com/paddock-sandbox/paddock/internal/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
)

// The headers with which E2B's SDKs send commands and files.
const headerSandboxID, headerPort, headerToken = "E2b-Sandbox-Id", "E2b-Sandbox-Port", "X-Access-Token"

const filesPath, healthPath = "/files", "/health"

// IsTraffic reports whether a request is from one of E2B's SDKs, or by a link that one made, to a sandbox.
func IsTraffic(r *http.Request) bool {
	return r.Header.Get(routerwire.HeaderID) == "" && (r.Header.Get(headerSandboxID) != "" || (r.URL.Path == filesPath && r.URL.Query().Has("signature")))
}

// Admit decides on such a request. If it may go on, it has been rewritten to name its sandbox as any other caller would.
func (a *API) Admit(r *http.Request, entry *audit.Entry) error {
	port := strconv.Itoa(int(guestwire.Envd.KnownPort()))
	if asked := r.Header.Get(headerPort); asked != "" && asked != port {
		return notServed("ports other than envd's through this API, such as the code interpreter's")
	}
	key, id, err := a.authenticate(r)
	if err != nil {
		return err
	}
	note(entry, key)
	if guestwire.DialectOf(r.Method, r.URL.EscapedPath()) != guestwire.Envd {
		return notServed("%.20s %.200s in a sandbox", r.Method, r.URL.Path)
	}
	isLink, doesWork := r.Header.Get(headerSandboxID) == "", r.URL.Path != healthPath
	s, err := a.reachable(r.Context(), key, id, doesWork)
	if err == nil && doesWork && !isLink { // A link's holder must not use up the owner's only notice.
		err = a.tellLoss(r.Context(), s)
	}
	if errors.Is(err, errNotFound) {
		return notRunning("it has been killed, or has reached its timeout")
	} else if err != nil {
		return err
	}
	user, _, _ := r.BasicAuth()
	for _, name := range []string{headerToken, headerAPIKey, guestwire.HeaderUser, routerwire.HeaderOwnServer} {
		r.Header.Del(name)
	}
	if isLink {
		user = "" // A link reaches only what it was signed for.
	}
	if user != "" {
		r.Header.Set(guestwire.HeaderUser, user)
	}
	r.Header.Set(routerwire.HeaderNamespace, s.Namespace)
	r.Header.Set(routerwire.HeaderID, s.Status.Sandbox.Name)
	r.Header.Set(routerwire.HeaderClaimUID, string(s.UID))
	r.Header.Set(routerwire.HeaderPort, port)
	return nil
}

func (a *API) authenticate(r *http.Request) (key *v1alpha1.SandboxKey, id string, err error) {
	secret, err := a.issuer.LastingSecret(r.Context())
	if err != nil {
		return nil, "", err
	}
	if id = r.Header.Get(headerSandboxID); id == "" {
		return a.byLink(secret, r)
	}
	key, err = a.byToken(secret, r.Header.Get(headerToken), id)
	return key, id, err
}

// reachable returns a sandbox that is not paused. A request that does work may resume it.
func (a *API) reachable(ctx context.Context, key *v1alpha1.SandboxKey, id string, doesWork bool) (*sandbox, error) {
	var s *sandbox
	if claim := a.claims.get(key.Namespace, id); claim != nil {
		s = sandboxOf(claim)
	}
	// The watch may be behind the replica that has just created, resumed or extended the sandbox.
	if s == nil || s.Status.Sandbox.Name == "" || s.paused() || ended(s.SandboxClaim) {
		if !a.lookups.Allow(id) {
			return nil, refusal(http.StatusTooManyRequests, "too many requests for sandboxes that are not running; try again in a second")
		}
		var err error
		if s, err = a.lookUp(ctx, key.Namespace, id); err == nil {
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

// tellLoss fails the first request after a sandbox has lost work. E2B's SDKs have no other way to hear of it.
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
	return refusal(http.StatusInternalServerError, "this request was not run, and the next will be: the sandbox has lost work. %s%s", loss.Message, variables)
}
