// Package nodecert makes the certificates with which node agents prove their node's name, to guests and to each other.
// The controller is the authority.
package nodecert

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"time"
)

// Certificates never expire, because a sandbox is given the CA certificate once and may then sleep for any length of
// time. A node's certificate is still useless once the node is gone, because each use is checked against the cluster's
// current state.
var (
	notBefore = time.Unix(0, 0)
	notAfter  = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
)

// PeerServerName is the host name in every agent's certificate. The node's own name is its common name.
const PeerServerName = "paddock-node"

// Authority signs certificates.
type Authority struct {
	key         ed25519.PrivateKey
	certificate *x509.Certificate
}

// NewAuthority returns the same Authority, byte for byte, whenever it is given the same seed.
func NewAuthority(seed []byte) (*Authority, error) {
	if len(seed) != ed25519.SeedSize {
		return nil, errors.New("the authority's seed does not have 32 bytes")
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := newTemplate("paddock")
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return &Authority{key, certificate}, err
}

// PEM returns the authority's own certificate.
func (a *Authority) PEM() string { return encode(a.certificate.Raw) }

// Issue returns, in PEM, a certificate for a name and a key. The same name and key give the same text.
func (a *Authority) Issue(name string, key ed25519.PublicKey) (string, error) {
	if len(key) != ed25519.PublicKeySize {
		return "", errors.New("the key is not an Ed25519 public key")
	}
	template := newTemplate(name)
	template.DNSNames = []string{PeerServerName}
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key, a.key)
	return encode(der), err
}

// Pair joins a certificate from Issue and its private key, for use with TLS.
func Pair(certificatePEM string, key ed25519.PrivateKey) (tls.Certificate, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair([]byte(certificatePEM), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// SelfSigned returns a new certificate that only states a name.
func SelfSigned(name string) (tls.Certificate, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := newTemplate(name)
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// NameOf returns the common name of the other end of a connection, or "".
func NameOf(state *tls.ConnectionState) string {
	if state == nil || len(state.PeerCertificates) == 0 {
		return ""
	}
	return state.PeerCertificates[0].Subject.CommonName
}

func newTemplate(name string) *x509.Certificate {
	// A fixed serial number keeps the certificates reproducible. Nothing here revokes by number.
	return &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, NotBefore: notBefore, NotAfter: notAfter}
}

func encode(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}
