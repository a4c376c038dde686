// Package client claims Paddock sandboxes, runs commands in them, moves files
// in and out, and suspends, saves and forks them.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/routerconn"
)

// Options configures a Client. The zero value suits a default installation.
type Options struct {
	// Config names the cluster and the caller's identity. If nil, it is loaded
	// as kubectl would: $KUBECONFIG, ~/.kube/config, or the pod's service account.
	Config *rest.Config
	// RouterURL is the router's address. If empty, the client uses the router's
	// Service from inside the cluster and a port-forward from outside.
	RouterURL string
	// RouterNamespace is where Paddock is installed. The default is agent-sandbox-system.
	RouterNamespace string
}

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	claims    resource[*extensions.SandboxClaim]
	sandboxes resource[*agents.Sandbox]
	snapshots resource[*v1alpha1.SandboxSnapshot]
	namespace string
	transport *routerconn.Transport
	router    *http.Client
}

// New returns a Client. It makes no requests.
func New(opts Options) (*Client, error) {
	c := &Client{namespace: metav1.NamespaceDefault}
	config := opts.Config
	var err error
	if config == nil {
		loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{})
		if config, err = loader.ClientConfig(); err == nil {
			c.namespace, _, err = loader.Namespace()
		}
		if err != nil {
			return nil, fmt.Errorf("load the kubeconfig (set KUBECONFIG to choose one): %w", err)
		}
	}
	if err := c.connectAPI(config); err != nil {
		return nil, err
	}
	if c.transport, err = routerconn.New(config, routerconn.Options{URL: opts.RouterURL, Namespace: opts.RouterNamespace}); err != nil {
		return nil, err
	}
	identified, err := routerconn.WithIdentity(config, c.transport)
	if err != nil {
		return nil, err
	}
	c.router = &http.Client{
		Transport: identified,
		// A sandbox doesn't get to choose where the caller's next request goes.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

// Close drops the client's idle connections. It releases no sandboxes.
func (c *Client) Close() {
	c.transport.Close()
}

// connectAPI needs no discovery, so a claim is the first request the client makes.
func (c *Client) connectAPI(config *rest.Config) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(extensions.AddToScheme(scheme), agents.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.ContentConfig = rest.ContentConfig{NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()}
	if config.QPS == 0 {
		config.QPS = -1 // client-go's default of 5 a second would queue a burst of claims.
	}
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	group := func(version schema.GroupVersion) rest.Interface {
		config.GroupVersion = &version
		kube, failure := rest.RESTClientForConfigAndClient(config, shared)
		err = cmp.Or(err, failure)
		return kube
	}
	c.claims = resource[*extensions.SandboxClaim]{group(extensions.GroupVersion), "sandboxclaims", "claim"}
	c.sandboxes = resource[*agents.Sandbox]{group(agents.GroupVersion), "sandboxes", "Sandbox"}
	c.snapshots = resource[*v1alpha1.SandboxSnapshot]{group(v1alpha1.GroupVersion), "sandboxsnapshots", "snapshot"}
	return err
}
