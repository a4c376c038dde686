package routerwire

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func edKey(seed byte) crypto.Signer {
	return ed25519.NewKeyFromSeed(slices.Repeat([]byte{seed}, ed25519.SeedSize))
}

// issue makes ada's client certificate, changed by edit. A nil parent self-signs.
func issue(parent *tls.Certificate, key crypto.Signer, edit func(*x509.Certificate)) tls.Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "ada", Organization: []string{"team"}},
		NotBefore:   now.Add(-time.Hour),
		NotAfter:    now.Add(time.Hour),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if edit != nil {
		edit(template)
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey))
	return tls.Certificate{
		Certificate: append([][]byte{der}, parent.Certificate...),
		Leaf:        must(x509.ParseCertificate(der)),
		PrivateKey:  key,
	}
}

func asCA(c *x509.Certificate) {
	c.Subject = pkix.Name{CommonName: "ca"}
	c.IsCA, c.BasicConstraintsValid, c.KeyUsage = true, true, x509.KeyUsageCertSign
}

func newCA(seed byte) (*tls.Certificate, *x509.CertPool) {
	ca := issue(nil, edKey(seed), asCA)
	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	return &ca, roots
}

func TestAssertionProvesTheCertificatesSubject(t *testing.T) {
	ca, roots := newCA(1)
	intermediate := issue(ca, edKey(2), asCA)
	for name, cert := range map[string]tls.Certificate{
		"RSA":          issue(ca, must(rsa.GenerateKey(rand.Reader, 2048)), nil),
		"P-256":        issue(ca, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), nil),
		"P-384":        issue(ca, must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)), nil),
		"P-521":        issue(ca, must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader)), nil),
		"Ed25519":      issue(ca, edKey(3), nil),
		"intermediate": issue(&intermediate, edKey(3), nil),
	} {
		got, err := Verify(must(Sign(cert, now)), roots, now)
		if err != nil || got.User != "ada" || !got.Expiry.Equal(now.Add(AssertionLifetime)) ||
			!slices.Equal(got.Groups, []string{"team", "system:authenticated"}) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAssertionEndsWithItsCertificate(t *testing.T) {
	ca, roots := newCA(1)
	cert := issue(ca, edKey(2), func(c *x509.Certificate) { c.NotAfter = now.Add(time.Second) })
	if got := must(Verify(must(Sign(cert, now)), roots, now)); !got.Expiry.Equal(now.Add(time.Second)) {
		t.Errorf("expiry is %s", got.Expiry)
	}
}

func TestBadAssertionsAreRefused(t *testing.T) {
	ca, roots := newCA(1)
	otherCA, _ := newCA(2)
	good := issue(ca, edKey(3), nil)
	wrongKey := good
	wrongKey.PrivateKey = edKey(4)
	edited := func(edit func(*x509.Certificate)) string { return must(Sign(issue(ca, edKey(3), edit), now)) }
	claiming := func(audience string, expiry time.Time) string {
		chain := []string{base64.StdEncoding.EncodeToString(good.Certificate[0])}
		signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: good.PrivateKey},
			(&jose.SignerOptions{}).WithHeader("x5c", chain)))
		return AssertionPrefix + must(jwt.Signed(signer).Claims(jwt.Claims{
			Audience: jwt.Audience{audience}, IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(expiry),
		}).Serialize())
	}
	for name, c := range map[string]struct{ token, want string }{
		"another CA":     {must(Sign(issue(otherCA, edKey(3), nil), now)), "does not vouch"},
		"another key":    {must(Sign(wrongKey, now)), "not signed by"},
		"expired":        {must(Sign(good, now.Add(-AssertionLifetime))), "has expired"},
		"future":         {must(Sign(good, now.Add(2*clockSkew))), "future"},
		"server only":    {edited(func(c *x509.Certificate) { c.ExtKeyUsage[0] = x509.ExtKeyUsageServerAuth }), "does not vouch"},
		"old cert":       {edited(func(c *x509.Certificate) { c.NotAfter = now.Add(-time.Second) }), "does not vouch"},
		"no name":        {edited(func(c *x509.Certificate) { c.Subject.CommonName = "" }), "common name"},
		"other audience": {claiming("other", now.Add(time.Minute)), "audience"},
		"long-lived":     {claiming(Audience, now.Add(time.Hour)), "at most 5m"},
		"no expiry":      {claiming(Audience, time.Time{}), "needs iat and exp"},
		"oversized":      {AssertionPrefix + strings.Repeat("a", maxAssertionBytes+1), "bytes"},
	} {
		if _, err := Verify(c.token, roots, now); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, c.want)
		}
	}
	if _, err := Verify(must(Sign(good, now)), nil, now); err == nil || !strings.Contains(err.Error(), "no client CA") {
		t.Errorf("without roots: got %v", err)
	}
}

func FuzzVerify(f *testing.F) {
	ca, roots := newCA(1)
	f.Add(must(Sign(issue(ca, edKey(2), nil), now)))
	f.Add(must(Sign(issue(nil, edKey(3), func(c *x509.Certificate) { c.Subject.CommonName = "other" }), now)))
	f.Add(AssertionPrefix + "eyJhbGciOiJub25lIn0.e30.")
	f.Add(AssertionPrefix + "eyJhbGciOiJFZERTQSIsIng1YyI6W119.e30.AA")
	f.Fuzz(func(t *testing.T, token string) {
		if got, err := Verify(token, roots, now); err == nil && got.User != "ada" {
			t.Errorf("accepted %+v, whom the CA never certified", got)
		}
	})
}
