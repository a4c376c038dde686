package router

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
	"github.com/paddock-sandbox/paddock/router/internal/auth"
	"github.com/paddock-sandbox/paddock/router/internal/e2b"
	"github.com/paddock-sandbox/paddock/router/internal/find"
	"github.com/paddock-sandbox/paddock/router/internal/preview"
)

// recheckPeriod is how often a preview's open request must be admitted anew.
const recheckPeriod = 2 * time.Second

var (
	// errPrivate is also the answer for a sandbox that does not exist.
	errPrivate = routerwire.Errorf(routerwire.CodeForbidden,
		"this preview is private, or does not exist; open it by a link from `paddock preview`, or send the header %s", e2b.HeaderTrafficToken)
	errBadLink = routerwire.Errorf(routerwire.CodeUnauthenticated,
		"this preview's link has expired, has been revoked or is for another preview; ask for a new one")
)

// visitor is someone who may open a preview.
type visitor struct {
	// query has no name if the sandbox is known only by its ID in the sandbox API.
	query                find.Query
	caller, via, tokenID string
	// expires is set for a link or a scoped token.
	expires time.Time
}

func (v visitor) note(entry *audit.Entry, site preview.Site) {
	entry.Namespace, entry.Sandbox, entry.Port = v.query.Namespace, v.query.Name, site.Port
	entry.Caller, entry.Via, entry.TokenID = v.caller, v.via, v.tokenID
}

// admitVisitor changes nothing, so it can be asked again. A token in a header decides alone. The cookie comes last, so
// that an old one does not close a public preview.
func (h *handler) admitVisitor(r *http.Request, site preview.Site) (visitor, error) {
	if token := r.Header.Get(e2b.HeaderTrafficToken); token != "" {
		namespace, caller, err := h.api.CheckTrafficToken(r.Context(), token, site.ID)
		return visitor{query: find.Query{Namespace: namespace}, caller: caller, via: e2b.Via}, err
	}
	if token := preview.BearerToken(r.Header); token != "" {
		return h.visitorByToken(r, site, token)
	}
	if query, public, err := h.findPublic(r.Context(), site.ID); public || err != nil {
		return visitor{query: query, via: preview.ViaPublic}, err
	}
	token := preview.CookieToken(r)
	if token == "" {
		return visitor{}, errPrivate
	}
	if err := site.CheckInitiator(r); err != nil {
		return visitor{}, err
	}
	return h.visitorByToken(r, site, token)
}

func (h *handler) findPublic(ctx context.Context, id string) (find.Query, bool, error) {
	if namespace, public, byKey := h.api.Knows(id); byKey {
		return find.Query{Namespace: namespace}, public, nil
	}
	return h.finder.Public(ctx, id)
}

// visitorByToken takes a scoped token that was minted for this very port.
func (h *handler) visitorByToken(r *http.Request, site preview.Site, token string) (visitor, error) {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address is no one's.
	claims, err := h.issuer.Verify(r.Context(), token, peer.Addr().Unmap().String())
	if err != nil && !isRefusedCredential(err) {
		return visitor{}, err
	}
	scope := claims.Sandbox
	if err != nil || scope.PreviewID != site.ID || scope.Port != site.Port || (scope.Key != "" && !h.api.KeyStillWorks(claims)) {
		return visitor{}, errBadLink
	}
	return visitor{
		query:  find.Query{Namespace: scope.Namespace, Name: scope.Names[0], OnlyUID: scope.UID},
		caller: claims.Minter, via: string(auth.ViaScopedToken), tokenID: claims.ID, expires: claims.Expiry.Time(),
	}, nil
}

// whileAdmitted returns a context that ends once the request would be refused. A WebSocket must not outlast its link,
// its key, or the policy that made it public.
func (h *handler) whileAdmitted(r *http.Request, site preview.Site) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(r.Context())
	// Most requests are over before the first check, and cost no goroutine.
	first := time.AfterFunc(recheckPeriod, func() {
		for ctx.Err() == nil {
			if _, err := h.admitVisitor(r, site); isRefusedCredential(err) {
				cancel(err)
			}
			select {
			case <-ctx.Done():
			case <-time.After(recheckPeriod):
			}
		}
	})
	return ctx, func() {
		first.Stop()
		cancel(nil)
	}
}

// isRefusedCredential is false of a rate limit or an outage, which say nothing of the visitor.
func isRefusedCredential(err error) bool {
	if refused, ok := errors.AsType[*e2b.Error](err); ok {
		return refused.Code == http.StatusUnauthorized
	}
	answer, ok := errors.AsType[*routerwire.Error](err)
	return ok && (answer.Code == routerwire.CodeUnauthenticated || answer.Code == routerwire.CodeForbidden)
}
