package e2b

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/preview"
	"github.com/paddock-sandbox/paddock/router/internal/route"
	"github.com/paddock-sandbox/paddock/router/internal/scoped"
)

// createPreviewLink is Paddock's addition to the API. A browser cannot send the traffic token, and E2B has no
// alternative.
func (a *API) createPreviewLink(c *call) error {
	var request struct {
		Port    int
		Seconds *int64
	}
	s, err := a.findWith(c, &request)
	if err != nil {
		return err
	}
	const most = int64(routerwire.MaxTokenLifetime / time.Second)
	seconds := ptr.Deref(request.Seconds, int64(routerwire.DefaultLinkLifetime/time.Second))
	switch {
	case a.previewDomain == "":
		return refusal(http.StatusNotImplemented, "%s", routerwire.NoPreviews)
	case request.Port < 1 || request.Port > 65535:
		return badRequest("port must be from 1 to 65535")
	case seconds < 1 || seconds > most:
		return badRequest("seconds must be from 1 to %d", most)
	case s.Status.Sandbox.Name == "":
		return refusal(http.StatusConflict, "the sandbox has not started yet")
	}
	site := preview.Site{Domain: a.previewDomain, ID: s.id(), Port: uint16(request.Port)}
	var object agents.Sandbox
	err = a.kube.Get(c.Context(), kubeclient.ObjectKey{Namespace: s.Namespace, Name: s.Status.Sandbox.Name}, &object)
	if err = cmp.Or(preview.CheckPort(site.Port), err); err != nil {
		return err
	}
	token, claims, err := a.issuer.Mint(c.Context(), c.entry.Caller, scoped.Scope{
		Namespace: s.Namespace, Names: []string{object.Name}, UID: string(object.UID),
		Port: site.Port, PreviewID: site.ID, Key: keyVersion(c.key),
	}, time.Duration(seconds)*time.Second)
	if err != nil {
		return err
	}
	c.entry.TokenID, c.entry.Port = claims.ID, site.Port
	return c.reply(http.StatusCreated, map[string]any{"url": site.Link(token), "expiresAt": claims.Expiry.Time().UTC()})
}

// KeyStillWorks reports whether the API key that made a link has neither expired nor been revoked.
func (a *API) KeyStillWorks(claims scoped.Claims) bool {
	key := a.keys.Named(claims.Sandbox.Namespace, strings.TrimPrefix(claims.Minter, api.KeyUserPrefix))
	return key != nil && keyVersion(key) == claims.Sandbox.Key
}

// CheckTrafficToken returns the namespace of the sandbox that a token is for, and the name of its key as a caller.
func (a *API) CheckTrafficToken(ctx context.Context, token, id string) (namespace, caller string, err error) {
	secret, err := a.issuer.LastingSecret(ctx)
	if err != nil {
		return "", "", err
	}
	key, err := a.byToken(secret, trafficToken, token, id)
	if err != nil {
		return "", "", err
	}
	return key.Namespace, api.KeyUserPrefix + key.Name, nil
}

// Knows reports whether a key has created the sandbox, as far as the watch knows, and whether its previews are public.
func (a *API) Knows(id string) (namespace string, public, known bool) {
	claim := a.claims.withID(id)
	if claim == nil {
		return "", false, false
	}
	return claim.Namespace, (&sandbox{SandboxClaim: claim}).isPublic(), true
}

// RouteToPreview resumes a key's sandbox if it is set to, for a visitor who has been admitted.
func (a *API) RouteToPreview(ctx context.Context, namespace string, site preview.Site) (route.Route, error) {
	s, err := a.reachable(ctx, namespace, site.ID, true)
	if err != nil {
		return route.Route{}, asTrafficError(err)
	}
	return s.routed(route.Route{Port: site.Port, NeverGuest: true}), nil
}
