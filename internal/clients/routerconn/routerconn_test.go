package routerconn

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fetch(transport http.RoundTripper, path string) string {
	resp := must(transport.RoundTrip(must(http.NewRequest(http.MethodGet, BaseURL+path, nil))))
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

func TestWayToTheRouter(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "fd00::1")
	inside := must(New(&rest.Config{Host: "https://[fd00::1]:443"}, Options{Namespace: "other"}))
	if inside.forwarder != nil || inside.target.String() != "https://sandbox-router-svc.other.svc:8443" {
		t.Errorf("inside the cluster: %+v", inside)
	}
	if must(New(&rest.Config{Host: "https://elsewhere.invalid"}, Options{})).forwarder == nil {
		t.Error("a pod that names another cluster would use its own cluster's router")
	}
	if _, err := New(&rest.Config{}, Options{URL: "router:8080"}); err == nil {
		t.Error("accepted a URL with no scheme")
	}
}

func TestExplicitURLKeepsItsPrefixAndThePathsBytes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.RequestURI+r.Header.Get("Authorization"))
	}))
	defer server.Close()
	transport := must(New(&rest.Config{BearerToken: "unsent"}, Options{URL: server.URL + "/gateway/"}))
	for _, path := range []string{"/list/%2E", "/download/a%2Fb%20c?x=1&x=2"} {
		if got := fetch(transport, path); got != "/gateway"+path {
			t.Errorf("%s arrived as %s", path, got)
		}
	}
}

func TestEveryKindOfIdentityBecomesABearerToken(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Authorization")+r.Header.Get("Impersonate-User"))
	}))
	defer server.Close()
	file := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	plugin := func(status map[string]string) *clientcmdapi.ExecConfig {
		const version = "client.authentication.k8s.io/v1"
		answer := must(json.Marshal(map[string]any{"apiVersion": version, "kind": "ExecCredential", "status": status}))
		return &clientcmdapi.ExecConfig{APIVersion: version, Command: "cat", Args: []string{file(answer)}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode}
	}
	cert, key, roots := clientCertificate("ada")

	usual := routerTokenFile
	routerTokenFile = file([]byte("narrow"))
	t.Cleanup(func() { routerTokenFile = usual })

	for name, c := range map[string]struct {
		config rest.Config
		want   string
	}{
		"none":               {rest.Config{}, ""},
		"token":              {rest.Config{BearerToken: "one", Impersonate: rest.ImpersonationConfig{UserName: "other"}}, "Bearer one"},
		"token file":         {rest.Config{BearerTokenFile: file([]byte("two\n"))}, "Bearer two"},
		"pod":                {rest.Config{BearerToken: "wide", BearerTokenFile: podTokenFile}, "Bearer narrow"},
		"plugin token":       {rest.Config{ExecProvider: plugin(map[string]string{"token": "three"})}, "Bearer three"},
		"certificate":        {rest.Config{TLSClientConfig: rest.TLSClientConfig{CertData: cert, KeyData: key}}, "ada"},
		"certificate file":   {rest.Config{TLSClientConfig: rest.TLSClientConfig{CertFile: file(cert), KeyFile: file(key)}}, "ada"},
		"plugin certificate": {rest.Config{ExecProvider: plugin(map[string]string{"clientCertificateData": string(cert), "clientKeyData": string(key)})}, "ada"},
	} {
		got := fetch(must(WithIdentity(&c.config, must(New(&c.config, Options{URL: server.URL})))), "/")
		if subject, err := routerwire.Verify(strings.TrimPrefix(got, "Bearer "), roots, time.Now()); err == nil {
			got = subject.User
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// clientCertificate is self-signed, and so its own root.
func clientCertificate(user string) (certPEM, keyPEM []byte, roots *x509.CertPool) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: user}, NotAfter: time.Now().Add(time.Hour)}
	certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))})
	roots = x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return certPEM, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}), roots
}
