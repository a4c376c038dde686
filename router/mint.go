package router

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
	"github.com/paddock-sandbox/paddock/router/internal/preview"
	"github.com/paddock-sandbox/paddock/router/internal/route"
	"github.com/paddock-sandbox/paddock/router/internal/scoped"
)

// mint gives a scoped token to a caller who could reach the sandbox without one.
func (h *handler) mint(w http.ResponseWriter, r *http.Request, entry *audit.Entry) error {
	asked, err := route.ParseTokenRequest(r)
	if err = cmp.Or(err, preview.CheckPort(asked.Port)); err != nil {
		return err
	}
	entry.Namespace, entry.Sandbox, entry.Port = asked.Namespace, asked.Name, asked.Port
	caller, err := h.authenticate(r, entry)
	if err != nil {
		return err
	}
	who := caller.Who()
	if !who.MayMint() {
		return routerwire.Errorf(routerwire.CodeForbidden,
			"a caller admitted by %s cannot mint tokens; send a Kubernetes token in the header Authorization: Bearer <token>", who.Via)
	}
	query, err := h.authorize(r.Context(), caller, asked.Namespace, asked.Name)
	if err != nil {
		return err
	}
	sandbox, err := h.finder.Identify(r.Context(), query)
	if err != nil {
		return err
	}
	scope := scoped.Scope{
		Namespace: asked.Namespace, Names: slices.Compact([]string{sandbox.Name, asked.Name}), UID: sandbox.UID, Port: asked.Port,
	}
	if asked.Port != 0 && h.domain != "" {
		if scope.PreviewID, err = h.finder.PreviewID(r.Context(), sandbox); err != nil {
			return err
		}
	}
	token, claims, err := h.issuer.Mint(r.Context(), who.Name, scope, asked.Lifetime)
	if err != nil {
		return err
	}
	entry.UID, entry.TokenID, entry.Status = sandbox.UID, claims.ID, http.StatusOK
	minted := routerwire.Token{Token: token, Expires: claims.Expiry.Time().UTC(), Port: asked.Port}
	if scope.PreviewID != "" {
		minted.Link = preview.Site{Domain: h.domain, ID: scope.PreviewID, Port: asked.Port}.Link(token)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusOK)
	_ = json.NewEncoder(w).Encode(minted) // It fails only if the caller has left.
	return nil
}
