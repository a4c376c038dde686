package falco

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const credentialFile = "falco.pem"

// Credential returns the certificate and key that both ends use, from a folder of the host that
// only root can read. Falco has no header for a secret, and no Secret leaves a node this way.
func Credential(dir, host string) (tls.Certificate, error) {
	path := filepath.Join(dir, credentialFile)
	if err := os.Chmod(dir, 0o700); err != nil {
		return tls.Certificate{}, err
	}
	// Falco may have the old one in memory.
	if kept, err := tls.LoadX509KeyPair(path, path); err == nil && kept.Leaf.VerifyHostname(host) == nil &&
		time.Until(kept.Leaf.NotAfter) > 365*24*time.Hour {
		return kept, nil
	}
	text, err := selfSigned(host)
	if err != nil {
		return tls.Certificate{}, err
	}
	if err := errors.Join(os.WriteFile(path+".new", text, 0o600), os.Rename(path+".new", path)); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(text, text)
}

func selfSigned(host string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "paddock-node"}, DNSNames: []string{host},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), err
}
