package authority

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	leafLifetime = 7 * 24 * time.Hour
	maxLeaves    = 4096
)

// Authority is an immutable set of keys for signing hosts' certificates and identity tokens.
type Authority struct {
	// PEM has the CA certificates that a new process should trust. Keys has the public keys that verify identity
	// tokens.
	PEM  string
	Keys jose.JSONWebKeySet

	root *x509.Certificate
	key  *ecdsa.PrivateKey
	// links are the cross-signed certificates that chain root to the earlier generations.
	links  [][]byte
	tokens jose.Signer
	// leafKey never leaves this replica's memory.
	leafKey *ecdsa.PrivateKey
	leaves  *cache.LRUExpireCache
}

// New returns a fresh Authority that exists only in memory.
func New() (*Authority, error) {
	history, err := withSuccessor(nil, time.Now())
	if err != nil {
		return nil, err
	}
	return newAuthority(history, 0)
}

func newAuthority(history []generation, signer int) (*Authority, error) {
	a := &Authority{leaves: cache.NewLRUExpireCache(maxLeaves)}
	for i, g := range slices.Backward(history) {
		if i <= signer && g.Link != nil {
			a.links = append(a.links, g.Link)
		}
		if g.Key == nil {
			continue
		}
		a.PEM += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.Root}))
		tokenKey, err := x509.ParseECPrivateKey(g.TokenKey)
		if err != nil {
			return nil, err
		}
		digest := sha256.Sum256(g.Root)
		private := jose.JSONWebKey{Key: tokenKey, KeyID: hex.EncodeToString(digest[:8]), Algorithm: string(jose.ES256), Use: "sig"}
		if a.Keys.Keys = append(a.Keys.Keys, private.Public()); i == signer {
			key := jose.SigningKey{Algorithm: jose.ES256, Key: private}
			if a.tokens, err = jose.NewSigner(key, new(jose.SignerOptions).WithType("JWT")); err != nil {
				return nil, err
			}
		}
	}
	var signerErr, leafErr error
	a.root, a.key, signerErr = history[signer].signer()
	a.leafKey, _, leafErr = newKey()
	return a, errors.Join(signerErr, leafErr)
}

// Certificate returns a server certificate for a canonical host name. A client that trusts this generation or an
// earlier one accepts it.
func (a *Authority) Certificate(host string) (*tls.Certificate, error) {
	if kept, found := a.leaves.Get(host); found {
		return kept.(*tls.Certificate), nil
	}
	// Clients go by DNSNames. A host name can be too long for a common name, and curl refuses an empty subject.
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "Paddock egress"},
		DNSNames: []string{host}, NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(leafLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, a.root, a.leafKey.Public(), a.key)
	if err != nil {
		return nil, err
	}
	certificate := &tls.Certificate{Certificate: append([][]byte{leaf}, a.links...), PrivateKey: a.leafKey}
	a.leaves.Add(host, certificate, leafLifetime/2)
	return certificate, nil
}
