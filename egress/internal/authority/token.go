package authority

import (
	"crypto/rand"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"k8s.io/apimachinery/pkg/types"
)

const (
	issuer = "paddock-egress"
	// TokenLifetime is how long an identity token is valid.
	TokenLifetime = 5 * time.Minute
)

// Identity is what a token says of a sandbox.
type Identity struct {
	Namespace string    `json:"namespace"`
	Sandbox   string    `json:"sandbox"`
	UID       types.UID `json:"sandbox_uid"`
	Claim     string    `json:"claim,omitempty"`
	Creator   string    `json:"creator,omitempty"`
}

// Token signs an identity for one audience.
func (a *Authority) Token(identity Identity, audience string) (string, error) {
	now := time.Now()
	return jwt.Signed(a.tokens).Claims(identity).Claims(jwt.Claims{
		Issuer: issuer, Subject: identity.Namespace + "/" + identity.Sandbox, Audience: jwt.Audience{audience},
		// A verifier whose clock is a little behind would refuse a token from the future.
		IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), Expiry: jwt.NewNumericDate(now.Add(TokenLifetime)), ID: rand.Text(),
	}).Serialize()
}
