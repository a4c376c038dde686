package router

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/certs"
)

// issue writes a new certificate, and returns the only authority that vouches for it.
func issue(t *testing.T, dir string) *x509.CertPool {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "tls.crt"), chain, 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	return roots
}

func TestTLSServesBothProtocolsAndFollowsARenewal(t *testing.T) {
	n := newTenant(t, api.LabelRouterPortForward)
	n.running("box", claimedBy("claim"))
	dir := t.TempDir()
	if _, err := serverTLS(t.Context(), options{namespace: routerconn.DefaultNamespace, clusterDomain: "cluster.local", tlsDir: dir}, routerConfig); err == nil || !strings.Contains(err.Error(), "--tls-dir") {
		t.Errorf("with no certificate: %v", err)
	}
	roots := issue(t, dir)
	r := startReplica(t, "--tls-dir="+dir)
	port := listen(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Forwarded-Proto")) })

	try := func(major int) error {
		req := call{in: n, name: "box"}.request(r.secure, port, nil)
		req.URL.Scheme = "https"
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: major == 2}
		defer transport.CloseIdleConnections()
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if body, _ := io.ReadAll(resp.Body); string(body) != "https" || resp.ProtoMajor != major {
			return fmt.Errorf("got %s %q", resp.Proto, body)
		}
		return nil
	}
	check(t, try(1))
	check(t, try(2))
	r.expect(call{in: n, name: "box"}, "hello")
	own, err := tls.Dial("tcp", r.secure, &tls.Config{ServerName: routerwire.ServerName, RootCAs: publishedRoots(t)})
	check(t, err)
	check(t, own.Close())
	roots = issue(t, dir)
	testenv.Eventually(t, func() error { return try(1) })
}

func publishedRoots(t *testing.T) *x509.CertPool {
	var published corev1.ConfigMap
	check(t, cluster.Client.Get(ctx, client.ObjectKey{Namespace: routerconn.DefaultNamespace, Name: routerwire.AuthorityConfigMap}, &published))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(published.Data[routerwire.AuthorityKey]))
	return roots
}

func TestAClientVerifiesEveryReplicaWithNoSetUpAndNoImpostor(t *testing.T) {
	n := newTenant(t)
	n.running("box", claimedBy("claim"))
	caller := rest.AnonymousClientConfig(cluster.Config)
	caller.BearerToken = n.account("claimer", claimRule).token
	connect := func(address, port string) func() error {
		transport, err := routerconn.New(caller, routerconn.Options{URL: "https://" + address})
		check(t, err)
		identified, err := routerconn.WithIdentity(caller, transport)
		check(t, err)
		return func() error {
			defer transport.Close()
			resp, err := identified.RoundTrip(call{in: n, name: "box"}.request("router", port, nil))
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if body, _ := io.ReadAll(resp.Body); string(body) != "hello" {
				return fmt.Errorf("got %s %q", resp.Status, body)
			}
			return nil
		}
	}
	first, second := startReplica(t), startReplica(t)
	toFirst := connect(first.secure, first.port)
	check(t, toFirst())
	check(t, connect(second.secure, second.port)())

	chain, key, err := cert.GenerateSelfSignedCertKey(routerwire.ServerName, nil, nil)
	check(t, err)
	pair, err := tls.X509KeyPair(chain, key)
	check(t, err)
	impostor := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an impostor got the token") }))
	impostor.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	impostor.StartTLS()
	defer impostor.Close()
	if err := connect(impostor.Listener.Addr().String(), "1")(); err == nil || !strings.Contains(err.Error(), "not this cluster's router") {
		t.Errorf("an impostor gave %v", err)
	}

	old := publishedRoots(t)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: routerconn.DefaultNamespace, Name: certs.SecretName}}
	check(t, cluster.Client.Update(ctx, secret))
	testenv.Eventually(t, func() error {
		if conn, err := tls.Dial("tcp", first.secure, &tls.Config{RootCAs: old}); err == nil {
			_ = conn.Close()
			return os.ErrExist
		}
		return toFirst()
	})
}

func TestTheCertificateIsRenewedAtHalfItsLife(t *testing.T) {
	needCluster(t)
	api, err := kubernetes.NewForConfig(routerConfig)
	check(t, err)
	keeper := &certs.Keeper{Cluster: api.CoreV1(), Namespace: routerconn.DefaultNamespace}
	after := func(days time.Duration) *tls.Certificate {
		check(t, keeper.Refresh(ctx, time.Now().Add(days*24*time.Hour)))
		serving, err := keeper.Certificate(nil)
		check(t, err)
		return serving
	}
	if first := after(0); after(14) != first || after(16) == first {
		t.Error("the certificate was renewed before day 15, or not after it")
	}
}

func TestATokenForTheRouterIsWorthNothingElsewhere(t *testing.T) {
	n := newTenant(t)
	n.running("box", claimedBy("claim"))
	n.account("claimer", claimRule)
	tokenFor := func(audience string) string {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}}}
		check(t, cluster.Client.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: n.meta("claimer")}, request))
		return request.Status.Token
	}
	r := startReplica(t)
	token := tokenFor(routerwire.Audience)
	r.expect(call{in: n, name: "box", token: token}, "hello")
	r.expect(call{in: n, name: "box", token: tokenFor("vault")}, "401 Unauthenticated")
	r.expect(call{in: n, name: "box", token: token[:len(token)-8] + "AAAAAAAA"}, "401 Unauthenticated")
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if check(t, cluster.Client.Create(ctx, review)); review.Status.Authenticated {
		t.Error("the API server takes the router's token")
	}
}
