package authority

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"slices"
	"time"
)

const (
	// settle is how long a new generation is published before it signs, so that every replica has it by then.
	settle = 3 * refreshInterval
	// overlap is how long a generation keeps its keys once it has a successor. Its tokens expire well within that.
	overlap = time.Hour
	// maxGenerations bounds the chain in each handshake, and so how many rotations a sleeping process can miss and
	// still connect.
	maxGenerations = 8
	// rootLifetime is long because a process trusts the CA that it started with, even after that CA's key is destroyed.
	rootLifetime = 30 * 365 * 24 * time.Hour
	clockSkew    = time.Hour
)

// generation is one CA with its keys. Certificates and keys are DER-encoded.
type generation struct {
	Created time.Time `json:"created"`
	Root    []byte    `json:"root"`
	// Link is Root cross-signed by the previous generation, so that a client which trusts only that one accepts this
	// one.
	Link []byte `json:"link,omitempty"`
	// Key signs certificates, and TokenKey identity tokens. Both are destroyed once the generation is out of use.
	Key      []byte `json:"key,omitempty"`
	TokenKey []byte `json:"tokenKey,omitempty"`
}

func (g generation) signer() (*x509.Certificate, *ecdsa.PrivateKey, error) {
	root, rootErr := x509.ParseCertificate(g.Root)
	key, keyErr := x509.ParseECPrivateKey(g.Key)
	return root, key, errors.Join(rootErr, keyErr)
}

func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, der, err
}

// withSuccessor adds a generation.
func withSuccessor(history []generation, now time.Time) ([]generation, error) {
	key, keyDER, keyErr := newKey()
	_, tokenKeyDER, tokenKeyErr := newKey()
	if err := errors.Join(keyErr, tokenKeyErr); err != nil {
		return nil, err
	}
	// Clients find an issuer by its name, so no two generations share one.
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Paddock egress " + rand.Text()[:8]},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(rootLifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	next := generation{Created: now, Key: keyDER, TokenKey: tokenKeyDER}
	var err error
	next.Root, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil || len(history) == 0 {
		return []generation{next}, err
	}
	root, rootKey, err := history[len(history)-1].signer()
	if err != nil {
		return nil, err
	}
	next.Link, err = x509.CreateCertificate(rand.Reader, template, root, key.Public(), rootKey)
	return append(slices.Clone(history), next), err
}

// pruned destroys the keys that are out of use, and forgets the oldest generations.
func pruned(history []generation, now time.Time) []generation {
	history = slices.Clone(history)
	for i := range len(history) - 1 {
		if now.Sub(history[i+1].Created) > overlap {
			history[i].Key, history[i].TokenKey = nil, nil
		}
	}
	return history[max(0, len(history)-maxGenerations):]
}

// inUse returns the index of the generation that signs now.
func inUse(history []generation, now time.Time) int {
	i := len(history) - 1
	for i > 0 && history[i-1].Key != nil && now.Sub(history[i].Created) < settle {
		i--
	}
	return i
}
