package auth

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/memo"
	"github.com/paddock-sandbox/paddock/router/internal/scoped"
)

// scopedLifetime is how long a verified scoped token is cached. It is short because it delays a revocation.
const scopedLifetime = 2 * time.Second

// scopedTokens checks the tokens that routers mint.
type scopedTokens struct {
	issuer  *scoped.Issuer
	callers *memo.Cache[Caller]
}

func (s *scopedTokens) verify(ctx context.Context, token string, source netip.Addr) (Caller, error) {
	return s.callers.Get(ctx, digest(token), func(ctx context.Context, _ bool) (Caller, time.Duration, error) {
		claims, err := s.issuer.Verify(ctx, token, source.String())
		if err != nil {
			return nil, 0, err
		}
		// Refuse tokens that an API key minted, because this path does not check whether the key has been revoked.
		if claims.Sandbox.Key != "" {
			return nil, 0, unauthenticated("this token is from a link that an API key made, and works only at that preview's host name")
		}
		return &holder{claims}, min(scopedLifetime, time.Until(claims.Expiry.Time())), nil
	})
}

// holder is whoever has a scoped token.
type holder struct{ scoped.Claims }

func (h *holder) Who() Who {
	return Who{Via: ViaScopedToken, Name: h.Minter, TokenID: h.ID, OnlyUID: h.Sandbox.UID, OnlyPort: h.Sandbox.Port}
}

// Authorize compares names before any lookup, so that a token cannot be used to find out which other sandboxes exist.
func (h *holder) Authorize(_ context.Context, target Target) (Access, error) {
	if target.Namespace != h.Sandbox.Namespace || !slices.Contains(h.Sandbox.Names, target.Name) {
		return NoAccess, routerwire.Errorf(routerwire.CodeForbidden,
			"this token reaches only sandbox %s in namespace %s", h.Sandbox.Names[0], h.Sandbox.Namespace)
	}
	return Granted, nil
}
