package routerconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const authorityTimeout = 20 * time.Second

// trust verifies a router's certificate against the certificate authority (CA) that the routers publish in a ConfigMap.
// That CA can be trusted because it is read from the API server.
type trust struct {
	config    *rest.Config
	namespace string

	mu sync.Mutex
	// roots is kept, so that new connections work while the API server is down.
	roots *x509.CertPool
}

// ofService returns the TLS configuration for the router's own Service. It trusts only the published CA.
func (t *trust) ofService() *tls.Config {
	// VerifyConnection replaces the standard verification, which cannot fetch its root certificates on demand.
	return &tls.Config{ServerName: routerwire.ServerName, InsecureSkipVerify: true, VerifyConnection: t.verify}
}

// ofURL returns the TLS configuration for a URL that the user gave. The URL may lead to a gateway with an ordinary
// certificate or straight to a router, so it trusts both the system's CAs and the published one.
func (t *trust) ofURL(host string) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		// state.ServerName is empty if the host is an IP address. It is the proxy's name if this handshake is with an
		// HTTPS proxy.
		err := verifyChain(state, cmp.Or(state.ServerName, host), nil)
		if err != nil && state.PeerCertificates[0].VerifyHostname(routerwire.ServerName) == nil {
			return t.verify(state)
		}
		return err
	}}
}

func (t *trust) verify(state tls.ConnectionState) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.roots != nil && verifyChain(state, routerwire.ServerName, t.roots) == nil {
		return nil
	}
	// This is the first connection, or the authority has been replaced.
	if err := t.fetch(); err != nil {
		return fmt.Errorf("read the router's authority from the ConfigMap %s/%s (name the namespace that Paddock is installed in, "+
			"or upgrade Paddock there): %w", t.namespace, routerwire.AuthorityConfigMap, err)
	}
	if err := verifyChain(state, routerwire.ServerName, t.roots); err != nil {
		return fmt.Errorf("the server is not this cluster's router, so it gets no credential: %w", err)
	}
	return nil
}

func (t *trust) fetch() error {
	cluster, err := corev1client.NewForConfig(t.config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), authorityTimeout)
	defer cancel()
	published, err := cluster.ConfigMaps(t.namespace).Get(ctx, routerwire.AuthorityConfigMap, metav1.GetOptions{})
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(published.Data[routerwire.AuthorityKey])) {
		return errors.New("no router has filled it in")
	}
	t.roots = roots
	return nil
}

// verifyChain verifies the peer's certificate chain for a name. If roots is nil, it uses the system's roots.
func verifyChain(state tls.ConnectionState, name string, roots *x509.CertPool) error {
	options := x509.VerifyOptions{DNSName: name, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, intermediate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err
}
