// Package client claims Paddock sandboxes, runs commands in them and moves
// files in and out.
package client

import (
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/paddock-sandbox/paddock/api/extensions"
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
	kube      rest.Interface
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
	if c.kube, err = newKubeClient(config); err != nil {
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

// newKubeClient needs no discovery, so a claim is the first request it makes.
func newKubeClient(config *rest.Config) (rest.Interface, error) {
	scheme := runtime.NewScheme()
	if err := extensions.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.ContentConfig = rest.ContentConfig{
		GroupVersion:         &extensions.GroupVersion,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	if config.QPS == 0 {
		config.QPS = -1 // client-go's default of 5 a second would queue a burst of claims.
	}
	return rest.RESTClientFor(config)
}
