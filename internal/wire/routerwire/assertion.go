package routerwire

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	// AssertionPrefix starts a bearer token made by Sign.
	AssertionPrefix = "paddock-x509."
	// AssertionLifetime is how long a token made by Sign is accepted.
	AssertionLifetime = 5 * time.Minute

	maxAssertionBytes = 16 << 10
	// clockSkew is how far the signer's clock may run ahead of the verifier's.
	clockSkew = time.Minute
)

var algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA}

// Subject is the Kubernetes identity that an assertion proves.
type Subject struct {
	User   string
	Groups []string
	// Expiry is when the assertion, or a certificate behind it, runs out.
	Expiry time.Time
}

// Sign makes a bearer token that proves possession of a client certificate's
// key, for kubeconfigs that hold no token. It is valid from now for
// AssertionLifetime; reuse it for a minute or so, since the router caches it.
func Sign(cert tls.Certificate, now time.Time) (string, error) {
	if len(cert.Certificate) == 0 {
		return "", errors.New("the client certificate is empty")
	}
	algorithm, err := algorithmFor(cert)
	if err != nil {
		return "", err
	}
	var chain []string
	for _, der := range cert.Certificate {
		chain = append(chain, base64.StdEncoding.EncodeToString(der))
	}
	signer, err := jose.NewSigner(
		jose.SigningKey{Algorithm: algorithm, Key: cert.PrivateKey},
		(&jose.SignerOptions{}).WithType("JWT").WithHeader("x5c", chain))
	if err != nil {
		return "", fmt.Errorf("use the client certificate's key: %w", err)
	}
	token, err := jwt.Signed(signer).Claims(jwt.Claims{
		Audience: jwt.Audience{Audience},
		IssuedAt: jwt.NewNumericDate(now),
		Expiry:   jwt.NewNumericDate(now.Add(AssertionLifetime)),
	}).Serialize()
	if err != nil {
		return "", fmt.Errorf("sign with the client certificate's key: %w", err)
	}
	return AssertionPrefix + token, nil
}

func algorithmFor(cert tls.Certificate) (jose.SignatureAlgorithm, error) {
	switch key := cert.PrivateKey.(type) {
	case *rsa.PrivateKey:
		return jose.RS256, nil
	case ed25519.PrivateKey:
		return jose.EdDSA, nil
	case *ecdsa.PrivateKey:
		switch key.Curve {
		case elliptic.P256():
			return jose.ES256, nil
		case elliptic.P384():
			return jose.ES384, nil
		case elliptic.P521():
			return jose.ES512, nil
		}
	}
	return "", fmt.Errorf("cannot sign with this %T: use an RSA, Ed25519 or ECDSA (P-256, P-384, P-521) key", cert.PrivateKey)
}

// Verify checks a token made by Sign against the cluster's client CAs, and
// reads the certificate as the API server would: the common name is the user
// and the organisations are groups.
func Verify(token string, roots *x509.CertPool, now time.Time) (Subject, error) {
	if roots == nil { // crypto/x509 would trust the system's roots instead.
		return Subject{}, errors.New("the cluster publishes no client CA")
	}
	compact, ok := strings.CutPrefix(token, AssertionPrefix)
	if !ok || len(compact) > maxAssertionBytes {
		return Subject{}, fmt.Errorf("an assertion starts with %q and has at most %d bytes", AssertionPrefix, maxAssertionBytes)
	}
	parsed, err := jwt.ParseSigned(compact, algorithms)
	if err != nil {
		return Subject{}, fmt.Errorf("malformed assertion: %w", err)
	}
	chains, err := parsed.Headers[0].Certificates(x509.VerifyOptions{
		Roots:       roots,
		CurrentTime: now,
		KeyUsages:   []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return Subject{}, fmt.Errorf("the cluster's client CA does not vouch for the certificate: %w", err)
	}
	leaf := chains[0][0]
	var claims jwt.Claims
	if err := parsed.Claims(leaf.PublicKey, &claims); err != nil {
		return Subject{}, fmt.Errorf("the assertion is not signed by its certificate's key: %w", err)
	}
	if err := checkClaims(claims, now); err != nil {
		return Subject{}, err
	}
	if leaf.Subject.CommonName == "" {
		return Subject{}, errors.New("the certificate has no common name")
	}
	expiry := claims.Expiry.Time()
	for _, cert := range chains[0] {
		if cert.NotAfter.Before(expiry) {
			expiry = cert.NotAfter
		}
	}
	groups := slices.Concat(leaf.Subject.Organization, []string{"system:authenticated"})
	return Subject{User: leaf.Subject.CommonName, Groups: groups, Expiry: expiry}, nil
}

func checkClaims(claims jwt.Claims, now time.Time) error {
	switch {
	case !claims.Audience.Contains(Audience):
		return fmt.Errorf("the assertion's audience is not %s", Audience)
	case claims.IssuedAt == nil || claims.Expiry == nil,
		claims.Expiry.Time().Sub(claims.IssuedAt.Time()) > AssertionLifetime:
		return fmt.Errorf("the assertion needs iat and exp, at most %s apart", AssertionLifetime)
	case claims.IssuedAt.Time().After(now.Add(clockSkew)):
		return errors.New("the assertion is dated in the future; check this machine's clock")
	case !now.Before(claims.Expiry.Time()):
		return errors.New("the assertion has expired; sign a new one, or check this machine's clock")
	}
	return nil
}
