package routerconn

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const (
	// assertionReuse is how long one signed assertion is reused, which lets the router authenticate it from its cache.
	assertionReuse = time.Minute
	podTokenFile   = "/var/run/secrets/kubernetes.io/serviceaccount/token"
)

// routerTokenFile is where a pod may have a second token for its service account, with the router's audience.
var routerTokenFile = "/var/run/secrets/paddock.dev/token"

// WithIdentity sends config's identity as a bearer token on requests that have
// no Authorization header: its token if it has one, else an assertion signed
// with its client certificate. Impersonation is not passed on.
func WithIdentity(config *rest.Config, next http.RoundTripper) (http.RoundTripper, error) {
	// Prefer the router's token: the API server rejects it, so a leaked copy does less harm.
	if _, err := os.Stat(routerTokenFile); err == nil && config.BearerTokenFile == podTokenFile {
		return transport.NewBearerAuthWithRefreshRoundTripper("", routerTokenFile, next)
	}
	// This is where client-go wires in exec plugins, for both kinds of credential.
	full, err := config.TransportConfig()
	if err != nil {
		return nil, err
	}
	tlsConfig, err := transport.TLSConfigFor(full)
	if err != nil {
		return nil, err
	}
	if tlsConfig != nil && tlsConfig.GetClientCertificate != nil {
		next = &asserter{next: next, certificate: tlsConfig.GetClientCertificate}
	}
	return transport.HTTPWrappersForConfig(&transport.Config{
		BearerToken:     full.BearerToken,
		BearerTokenFile: full.BearerTokenFile,
		WrapTransport:   full.WrapTransport,
	}, next)
}

type asserter struct {
	next        http.RoundTripper
	certificate func(*tls.CertificateRequestInfo) (*tls.Certificate, error)

	mu     sync.Mutex
	token  string
	signed time.Time
}

func (a *asserter) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Header.Get("Authorization") != "" {
		return a.next.RoundTrip(req)
	}
	token, err := a.assertion()
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, fmt.Errorf("prove the kubeconfig's identity to the router: %w", err)
	}
	if token != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return a.next.RoundTrip(req)
}

// assertion returns "" if there turns out to be no certificate.
func (a *asserter) assertion() (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now().Round(0) // The wall clock: the monotonic one stops while a laptop sleeps.
	if now.Sub(a.signed).Abs() < assertionReuse {
		return a.token, nil
	}
	cert, err := a.certificate(&tls.CertificateRequestInfo{})
	if err != nil || cert == nil || len(cert.Certificate) == 0 {
		return "", err
	}
	token, err := routerwire.Sign(*cert, now)
	if err == nil {
		a.token, a.signed = token, now
	}
	return token, err
}
