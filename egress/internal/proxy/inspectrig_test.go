package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/egress/internal/authority"
	"github.com/paddock-sandbox/paddock/egress/internal/egresstest"
	"github.com/paddock-sandbox/paddock/egress/internal/secrets"
)

const value, placeholder = "sk-the-real-value-0123", "paddock_secret_key"

// withSecret gives a.test the secret "key", and opens b.test, on the same server, as a plain tunnel.
func withSecret() v1alpha1.Egress {
	rules := domains("a.test", "b.test")
	rules.Domains[0].Secrets = []v1alpha1.SecretRule{{Name: "key"}}
	return rules
}

// tlsRig is a proxy before one TLS server for every name, whose authority plays a public one.
type tlsRig struct {
	*rig
	authority *authority.Authority
	// roots has both authorities, as a sandbox does.
	roots *x509.CertPool
	// received has the head of each request that the server got.
	received egresstest.Lines
	stored   sync.Map
}

func startTLS(t testing.TB, rules v1alpha1.Egress, handler http.HandlerFunc, edits ...func(*Proxy)) *tlsRig {
	public, publicRoots := must(authority.New()), x509.NewCertPool()
	r := &tlsRig{authority: must(authority.New()), roots: x509.NewCertPool()}
	publicRoots.AppendCertsFromPEM([]byte(public.PEM))
	r.roots.AppendCertsFromPEM([]byte(public.PEM + r.authority.PEM))
	r.store("key", value, "a.test")

	listener := loopback(t)
	server := &http.Server{
		ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return public.Certificate(hello.ServerName)
		}},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if _, testing := t.(*testing.T); testing {
				r.received.Add(fmt.Sprint(req.Method, " ", req.Host, req.RequestURI, " ", req.Header))
			}
			handler(w, req)
		}),
	}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	t.Cleanup(func() { server.Close() })
	// Clients keep their connections and each HTTP/2 stream counts as one, so these tests need room.
	r.rig = startWithLimit(t, 64, rules, listener.Addr(), append([]func(*Proxy){func(p *Proxy) {
		p.Roots, p.Authority = publicRoots, func() *authority.Authority { return r.authority }
		p.Secrets = secrets.New(func(_ context.Context, _, name string) (*corev1.Secret, error) {
			if secret, found := r.stored.Load(name); found {
				return secret.(*corev1.Secret), nil
			}
			return nil, apierrors.NewNotFound(corev1.Resource("secrets"), name)
		})
	}}, edits...)...)
	return r
}

func (r *tlsRig) store(name, value, hosts string) {
	r.stored.Store(name, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{api.AnnotationSecretHosts: hosts}}, Data: map[string][]byte{"value": []byte(value + "\n")},
	})
}

func (r *tlsRig) client(http2 bool) *http.Client {
	transport := &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: r.listener.Addr().String()}), DisableCompression: true,
		TLSClientConfig: &tls.Config{RootCAs: r.roots}, ForceAttemptHTTP2: http2,
	}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: time.Minute}
}

// ask sends "METHOD URL" with "Name: value" headers, and returns all of the answer as one text.
func (r *tlsRig) ask(client *http.Client, line string, headers ...string) string {
	method, address, _ := strings.Cut(line, " ")
	request := must(http.NewRequest(method, address, nil))
	for _, header := range headers {
		name, text, _ := strings.Cut(header, ": ")
		if request.Header.Add(name, text); name == "Host" {
			request.Host = text
		}
	}
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", response.Header.Get(headerReason), " ", string(body), response.Header, response.Trailer, err)
}

// deliveries counts the requests in which the server got a text.
func (r *tlsRig) deliveries(text string) (n int) {
	for _, head := range r.received.All() {
		n += min(1, strings.Count(head, text))
	}
	return n
}

func inBothProtocols(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("HTTP/1.1", func(t *testing.T) { test(t, false) })
	t.Run("HTTP/2", func(t *testing.T) { test(t, true) })
}

func expectIn(t testing.TB, what, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%s: no %q in %.400q", what, want, got)
		}
	}
}

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }
