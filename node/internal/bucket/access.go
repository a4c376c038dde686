package bucket

import (
	"crypto/x509"
	"errors"
	"net/http"
	"os"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// access is the client state that is reused between requests, until the CA certificate in the Secret changes.
type access struct {
	authority string
	transport *http.Transport
	// temporary fetches credentials for the pod's identity, and renews them before they expire. It is nil without one.
	temporary *credentials.Credentials
}

func newAccess(authority, stsEndpoint string) (*access, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	if authority != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM([]byte(authority)) {
			return nil, errors.New("ca.crt in the snapshot store's Secret holds no certificate; give one in PEM")
		}
		transport.TLSClientConfig.RootCAs = roots
	}
	a := &access{authority: authority, transport: transport}
	// IRSA and the chart set the first variable, and EKS Pod Identity the second. With neither, the library would
	// ask the machine's metadata service, and so lend the node's own role to the store.
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "" {
		a.temporary = credentials.New(&credentials.IAM{
			Endpoint: stsEndpoint, Client: &http.Client{Transport: transport, Timeout: graceTime},
		})
	}
	return a, nil
}

// credentials prefers the Secret's own keys.
func (a *access) credentials(s secret) (*credentials.Credentials, error) {
	if s.accessKey != "" {
		return credentials.NewStaticV4(s.accessKey, s.secretKey, s.sessionToken), nil
	}
	if a.temporary == nil {
		return nil, errors.New("the snapshot store's Secret has no accessKey and secretKey; add them, or give the node agent a role, as docs/sleep.md says")
	}
	return a.temporary, nil
}

func (b *Bucket) accessFor(s secret) (*access, error) {
	if current := b.access.Load(); current != nil && current.authority == s.authority {
		return current, nil
	}
	fresh, err := newAccess(s.authority, b.config.STSEndpoint)
	if err == nil {
		b.access.Store(fresh)
	}
	return fresh, err
}
