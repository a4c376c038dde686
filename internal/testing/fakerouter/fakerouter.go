// Package fakerouter lets clients be tested without nodes. The API server and the guest are real. The controller, the
// router and the kubelet are fakes.
package fakerouter

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Stand is the fake cluster of one test.
type Stand struct {
	// Config and Kubeconfig point to the API field's server, with Namespace as the default namespace.
	Config     *rest.Config
	Kubeconfig string
	Namespace  string
	// API passes requests to the real API server, and serves port-forwards itself.
	API *httptest.Server
	// Mux is the handler of the API field's server. A test can add routes to it.
	Mux *http.ServeMux
	// Router passes requests for any sandbox in Namespace to Guest.
	Router *httptest.Server
	Guest  *guesttest.Guest
	// Loss, if set, is the latest loss of every sandbox behind Router.
	Loss atomic.Pointer[routerwire.Loss]
	// Hosts is what Router lists as the hosts of every sandbox. At first it says that no egress runs.
	Hosts atomic.Pointer[routerwire.Hosts]

	cluster *testenv.Cluster
}

func must(t testing.TB, err error) {
	t.Helper()
	if client.IgnoreAlreadyExists(err) != nil {
		t.Fatal(err)
	}
}

// Start serves namespace, which it creates if needed, until the test ends.
func Start(t testing.TB, cluster *testenv.Cluster, namespace string) *Stand {
	t.Helper()
	s := &Stand{Namespace: namespace, Guest: guesttest.Start(t), cluster: cluster}
	s.Hosts.Store(&routerwire.Hosts{Missing: []string{"no hosts are listed, because no egress pod runs"}})
	for _, name := range []string{namespace, routerconn.DefaultNamespace} {
		must(t, cluster.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	must(t, cluster.Client.Create(t.Context(), routerEndpoints()))

	toGuest := proxyTo(t, s.Guest.URL, http.DefaultTransport)
	s.Router = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.URL.Path == routerwire.TokenPath {
			token := Token(r.FormValue(routerwire.TokenParamNamespace), r.FormValue(routerwire.TokenParamSandbox), r.FormValue(routerwire.TokenParamSeconds))
			minted := routerwire.Token{Token: token, Expires: time.Now()}
			if port, err := strconv.ParseUint(r.FormValue(routerwire.TokenParamPort), 10, 16); err == nil {
				minted.Port, minted.Link = uint16(port), "https://"+r.FormValue(routerwire.TokenParamPort)+".previews.test/"+token
			}
			_ = json.NewEncoder(w).Encode(minted)
			return
		}
		if r.Header.Get(routerwire.HeaderID) == "" || r.Header.Get(routerwire.HeaderNamespace) != namespace {
			w.Header().Set(routerwire.HeaderError, string(routerwire.CodeBadRequest))
			http.Error(w, `{"detail":"wrong routing headers"}`, http.StatusBadRequest)
			return
		}
		if r.URL.Path == routerwire.HostsPath {
			_ = json.NewEncoder(w).Encode(s.Hosts.Load())
			return
		}
		if loss := s.Loss.Load(); loss != nil {
			w.Header().Set(routerwire.HeaderLost, loss.Encode())
			if known := r.Header.Get(routerwire.HeaderKnownLoss); known != "" && known != loss.Time.Format(time.RFC3339) {
				w.Header().Set(routerwire.HeaderError, string(routerwire.CodeLost))
				w.WriteHeader(routerwire.CodeLost.Status())
				return
			}
		}
		toGuest.ServeHTTP(w, r)
	}))

	admin, err := rest.TransportFor(cluster.Config)
	must(t, err)
	api := http.NewServeMux()
	api.Handle("/", proxyTo(t, cluster.Config.Host, admin))
	api.Handle("/api/v1/namespaces/"+routerconn.DefaultNamespace+"/pods/ready/portforward", portForwardTo(s.Router.Listener.Addr().String()))
	s.API, s.Mux = serve(t, api), api

	s.Config, s.Kubeconfig = &rest.Config{Host: s.API.URL}, filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"stand": {Server: s.API.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"stand": {Cluster: "stand", Namespace: namespace}},
		CurrentContext: "stand",
	}, s.Kubeconfig))
	s.playController(t)
	return s
}

// Token returns the token that Router issues for these parameters. It contains them, so a test can check what was
// requested.
func Token(namespace, sandbox, seconds string) string {
	return namespace + "/" + sandbox + "/" + seconds
}

// Claims lists the claims in the namespace.
func (s *Stand) Claims(t testing.TB) []extensions.SandboxClaim {
	t.Helper()
	var claims extensions.SandboxClaimList
	must(t, s.cluster.Client.List(t.Context(), &claims, client.InNamespace(s.Namespace)))
	return claims.Items
}

// AddPool creates a pool in the namespace.
func (s *Stand) AddPool(t testing.TB, name string) {
	t.Helper()
	pool := &extensions.SandboxWarmPool{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}}
	pool.Spec.SandboxTemplateRef.Name = "template"
	must(t, s.cluster.Client.Create(t.Context(), pool))
}

func routerEndpoints() *discoveryv1.EndpointSlice {
	endpoint := func(pod, address string, ready bool) discoveryv1.Endpoint {
		return discoveryv1.Endpoint{
			Addresses:  []string{address},
			Conditions: discoveryv1.EndpointConditions{Ready: &ready},
			TargetRef:  &corev1.ObjectReference{Kind: "Pod", Name: pod},
		}
	}
	return &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: routerconn.DefaultNamespace, Name: "router",
			Labels: map[string]string{discoveryv1.LabelServiceName: "sandbox-router-svc"},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{endpoint("starting", "192.0.2.1", false), endpoint("ready", "192.0.2.2", true)},
	}
}

func proxyTo(t testing.TB, address string, transport http.RoundTripper) http.Handler {
	target, err := url.Parse(address)
	must(t, err)
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport}
}

func serve(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}
