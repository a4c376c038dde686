package outside

import (
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
)

const chainFile, keyFile, authorityFile = "tls.crt", "tls.key", "ca.crt"

var certifiedNames = []string{"*.example.test", "*.wild.example.test", "*.a.wild.example.test"}

// Certificate is the TLS certificate chain and key of every outside host, in PEM. Its CA stands in for a public one.
type Certificate struct{ Chain, Key []byte }

// CachedCertificate returns the same certificate for every lab, because the cached images trust its CA. The CA's key is
// not kept, so it can never sign another certificate.
func CachedCertificate(cacheDir string) (Certificate, error) {
	dir := filepath.Join(cacheDir, "images", "certificate-"+cache.Key(certifiedNames...))
	if err := cache.Fill(dir, func() error {
		chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{
			Host: "example.test", AlternateDNS: certifiedNames, MaxAge: 20 * 365 * 24 * time.Hour,
		})
		return errors.Join(err, replaceFile(filepath.Join(dir, chainFile), chain), replaceFile(filepath.Join(dir, keyFile), key))
	}); err != nil {
		return Certificate{}, err
	}
	chain, chainErr := os.ReadFile(filepath.Join(dir, chainFile))
	key, keyErr := os.ReadFile(filepath.Join(dir, keyFile))
	return Certificate{Chain: chain, Key: key}, errors.Join(chainErr, keyErr)
}

// Authority returns the part of the chain that clients trust.
func (c Certificate) Authority() []byte {
	_, rest := pem.Decode(c.Chain)
	return rest
}
