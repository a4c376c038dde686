package auth

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/memo"
)

// tokenReviewer asks the API server about tokens.
type tokenReviewer struct {
	cluster kubernetes.Interface
	rbac    *rbac
	callers *memo.Cache[Caller]
	// strangers rate limits the reviews of unknown tokens, by source address. Known tokens are exempt, so that a flood
	// of bad tokens cannot lock them out. The cache's size and lifetime bound their rate.
	strangers *memo.Limiter
}

func newTokenReviewer(cluster kubernetes.Interface, rbac *rbac) *tokenReviewer {
	return &tokenReviewer{cluster, rbac, memo.NewLastingCache[Caller](cacheSize, memo.Grace), memo.NewLimiter(50, 200)}
}

func (t *tokenReviewer) verify(ctx context.Context, token string, source netip.Addr) (Caller, error) {
	return t.callers.Get(ctx, digest(token), func(ctx context.Context, known bool) (Caller, time.Duration, error) {
		if !known && !t.strangers.Allow(source.String()) {
			return nil, 0, tooMany("tokens")
		}
		spec := authenticationv1.TokenReviewSpec{Token: token, Audiences: audiencesFor(token)}
		review, err := t.cluster.AuthenticationV1().TokenReviews().Create(ctx,
			&authenticationv1.TokenReview{Spec: spec}, metav1.CreateOptions{})
		if err != nil {
			return nil, 0, fmt.Errorf("review a token: %w", err)
		}
		if !review.Status.Authenticated {
			return nil, refusalLifetime, unauthenticated("the cluster does not accept this token; it may have expired or be for another cluster")
		}
		return t.rbac.user(identityOf(review.Status.User), ViaToken), grantLifetime, nil
	})
}

// audiencesFor returns the router's audience if the token claims it, and otherwise nil, which means the API server's
// own audience. The unverified claim only selects what to ask for: the TokenReview verifies it.
func audiencesFor(token string) []string {
	var claims jwt.Claims
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512})
	if err == nil && parsed.UnsafeClaimsWithoutVerification(&claims) == nil && claims.Audience.Contains(routerwire.Audience) {
		return []string{routerwire.Audience}
	}
	return nil
}

func identityOf(user authenticationv1.UserInfo) identity {
	extra := make(map[string]authorizationv1.ExtraValue, len(user.Extra))
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	return identity{Name: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra}
}
