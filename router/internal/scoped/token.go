// Package scoped mints and checks tokens that reach one sandbox.
package scoped

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/memo"
)

const (
	// keyMemory is how long a replica goes on trusting a key without seeing it in the Secret.
	keyMemory = 2 * time.Second
	maxKeyID  = 64
)

var errInvalid = routerwire.Errorf(routerwire.CodeUnauthenticated,
	"this scoped token is damaged, revoked or from another cluster; get a new one with `paddock token`")

// Scope is the sandbox that a token reaches.
type Scope struct {
	Namespace string `json:"namespace"`
	// Names are the Sandbox's own and, if the token was asked for by one, its alias's.
	Names []string `json:"names"`
	UID   string   `json:"uid"`
	// Port, unless 0, is the only one that the token reaches. PreviewID is then the ID in that port's host name.
	Port      uint16 `json:"port,omitempty"`
	PreviewID string `json:"preview,omitempty"`
	// Key is set if an API key has minted the token, which works only for as long as that key does.
	Key string `json:"key,omitempty"`
}

// Claims is what a token says.
type Claims struct {
	ID      string          `json:"jti"`
	Minter  string          `json:"sub"`
	Expiry  jwt.NumericDate `json:"exp"`
	Sandbox Scope           `json:"sandbox"`
}

// payload is the signed form of Claims. A token for one port has its scope in onePort instead of sandbox, so that a
// verifier which ignores ports refuses the token instead of granting the whole sandbox.
type payload struct {
	Claims
	OnePort *Scope `json:"onePort,omitempty"`
}

// Issuer is one replica's view of the keys that all replicas share.
type Issuer struct {
	ring keyring
	// keys caches the signing keys by ID. The lasting key has its own cache, so that no scoped token can name it.
	keys, lasting *memo.Cache[[]byte]
	// mints limits by user. strangers limits reads for unknown keys, by source address.
	mints, strangers *memo.Limiter
}

// NewIssuer takes the Secrets of the router's namespace.
func NewIssuer(secrets corev1client.SecretInterface) *Issuer {
	return &Issuer{keyring{secrets}, memo.NewLastingCache[[]byte](64, memo.Grace), memo.NewLastingCache[[]byte](1, memo.Grace),
		memo.NewLimiter(50, 200), memo.NewLimiter(10, 50)}
}

// Mint signs a token. The minter must already have been authorised for the sandbox.
func (i *Issuer) Mint(ctx context.Context, minter string, sandbox Scope, lifetime time.Duration) (string, Claims, error) {
	if !i.mints.Allow(minter) {
		return "", Claims{}, routerwire.Errorf(routerwire.CodeTooManyRequests,
			"too many requests for tokens; try again in a second")
	}
	ctx, cancel := context.WithTimeout(ctx, memo.LoadTimeout)
	defer cancel()
	claims := Claims{ID: rand.Text(), Minter: minter, Expiry: *jwt.NewNumericDate(time.Now().Add(lifetime)), Sandbox: sandbox}
	key, err := i.ring.signing(ctx)
	if err != nil {
		return "", Claims{}, err
	}
	signingKey := jose.SigningKey{Algorithm: jose.HS256, Key: key.secret}
	signer, err := jose.NewSigner(signingKey, new(jose.SignerOptions).WithHeader("kid", key.id))
	if err != nil {
		return "", Claims{}, err
	}
	signed := payload{Claims: claims}
	if sandbox.Port != 0 {
		signed.Sandbox, signed.OnePort = Scope{}, &sandbox
	}
	token, err := jwt.Signed(signer).Claims(signed).Serialize()
	return routerwire.TokenPrefix + token, claims, err
}

// Verify returns the claims of a token that is genuine and current. source is only for a rate limit.
func (i *Issuer) Verify(ctx context.Context, token, source string) (Claims, error) {
	parsed, err := jwt.ParseSigned(strings.TrimPrefix(token, routerwire.TokenPrefix), []jose.SignatureAlgorithm{jose.HS256})
	if err != nil || len(parsed.Headers[0].KeyID) > maxKeyID {
		return Claims{}, errInvalid
	}
	secret, err := i.key(ctx, parsed.Headers[0].KeyID, source)
	if err != nil {
		return Claims{}, err
	}
	var signed payload
	err = parsed.Claims(secret, &signed)
	claims := signed.Claims
	if signed.OnePort != nil {
		claims.Sandbox = *signed.OnePort
	}
	if err != nil || claims.Sandbox.UID == "" {
		return Claims{}, errInvalid
	}
	if expiry := claims.Expiry.Time(); !time.Now().Before(expiry) {
		return Claims{}, routerwire.Errorf(routerwire.CodeUnauthenticated,
			"this scoped token expired at %s; get a new one with `paddock token`", expiry.UTC().Format(time.RFC3339))
	}
	return claims, nil
}

// key reads the Secret for an id it has not seen, since another replica may just have made it.
func (i *Issuer) key(ctx context.Context, id, source string) ([]byte, error) {
	return i.keys.Get(ctx, id, func(ctx context.Context, known bool) ([]byte, time.Duration, error) {
		if !known && !i.strangers.Allow(source) {
			return nil, 0, routerwire.Errorf(routerwire.CodeTooManyRequests,
				"too many tokens with unknown keys; try again in a second")
		}
		secret, err := i.ring.verifying(ctx, id)
		switch {
		case err != nil:
			return nil, 0, err
		case secret == nil:
			return nil, keyMemory, errInvalid
		}
		return secret, keyMemory, nil
	})
}
