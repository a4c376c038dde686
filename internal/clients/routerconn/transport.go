// Package routerconn carries HTTP requests to the router from inside or outside a cluster. Transport chooses how to
// connect, and WithIdentity adds credentials.
package routerconn

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

const (
	// BaseURL is for building requests. A Transport replaces its scheme and host.
	BaseURL = "http://router"
	// DefaultNamespace is where the chart is usually installed.
	DefaultNamespace = "agent-sandbox-system"
	// ServiceName is the router's Service there.
	ServiceName = "sandbox-router-svc"

	// A port-forward is already encrypted all the way to the router's pod, so it can use the plain HTTP port.
	plainPort  = "8080"
	securePort = "8443"
)

// Options says where the router is.
type Options struct {
	// URL is used as given, and turns discovery off.
	URL string
	// Namespace holds the router's Service. The default is DefaultNamespace.
	Namespace string
	// IdleConnections is how many are kept for later requests. The default is 16.
	IdleConnections int
}

// Transport sends every request to the router, WebSockets included. It adds no
// headers and no credentials.
type Transport struct {
	target    *url.URL
	http      *http.Transport
	forwarder *forwarder // nil unless the router is reached by port-forward
}

// New chooses how to reach the router. It uses opts.URL if that is set, the router's Service over TLS if this program
// runs in the cluster that config names, and otherwise port-forwards. It opens no connection.
func New(config *rest.Config, opts Options) (*Transport, error) {
	namespace := cmp.Or(opts.Namespace, DefaultNamespace)
	service, router := ServiceName+"."+namespace+".svc", &trust{config: config, namespace: namespace}
	t := &Transport{
		http: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSHandshakeTimeout: 30 * time.Second,
			IdleConnTimeout:     maxIdle,
			MaxIdleConnsPerHost: cmp.Or(opts.IdleConnections, 16),
			DisableCompression:  true,
		},
	}
	var err error
	switch {
	case opts.URL != "":
		t.target, err = url.Parse(strings.TrimRight(opts.URL, "/"))
		if err != nil || t.target.Host == "" || (t.target.Scheme != "http" && t.target.Scheme != "https") {
			return nil, fmt.Errorf("the router URL %q must look like https://host:port", opts.URL)
		}
		t.http.Proxy, t.http.TLSClientConfig = http.ProxyFromEnvironment, router.ofURL(t.target.Hostname())
	case inCluster(config):
		t.target, t.http.TLSClientConfig = &url.URL{Scheme: "https", Host: service + ":" + securePort}, router.ofService()
	default:
		t.target = &url.URL{Scheme: "http", Host: service + ":" + plainPort}
		if t.forwarder, err = newForwarder(config, namespace); err != nil {
			return nil, err
		}
		t.http.DialContext = t.forwarder.dial
	}
	return t, nil
}

// inCluster reports whether this program runs in the cluster that config names. It is false in a pod that talks to
// another cluster.
func inCluster(config *rest.Config) bool {
	service := os.Getenv("KUBERNETES_SERVICE_HOST")
	server, err := url.Parse(config.Host)
	if service == "" || err != nil {
		return false
	}
	return server.Hostname() == service || strings.HasPrefix(server.Hostname(), "kubernetes.default.svc")
}

// Prepare opens a port-forward in the background, if this Transport uses them, so that the next request need not wait
// for one.
func (t *Transport) Prepare() {
	if t.forwarder != nil {
		t.forwarder.prepare()
	}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	out := req.Clone(req.Context())
	out.Host = ""
	out.URL.Scheme, out.URL.Host = t.target.Scheme, t.target.Host
	out.URL.Path, out.URL.RawPath = t.target.Path+req.URL.Path, t.target.EscapedPath()+req.URL.EscapedPath()
	return t.http.RoundTrip(out)
}

// Close drops idle connections. Requests in progress carry on.
func (t *Transport) Close() {
	t.http.CloseIdleConnections()
	if t.forwarder != nil {
		t.forwarder.close()
	}
}
