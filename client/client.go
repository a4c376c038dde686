// Package client claims Paddock sandboxes, runs commands and terminals in them, moves files
// in and out, reaches their ports, and suspends, saves and forks them.
//
// Start with [New] and [Client.Claim]. Whatever a sandbox returns is as untrusted as the code in it.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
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
	policies  resource[*v1alpha1.SandboxPolicy]
	reviews   resource[*authorizationv1.SelfSubjectAccessReview]
	services  resource[*corev1.Service]
	// configMaps is used in the release's namespace.
	configMaps resource[*corev1.ConfigMap]
	leases     leases
	identity   identity

	namespace, releaseNamespace string
	transport                   *routerconn.Transport
	router                      *http.Client
}

// New returns a Client. It makes no requests.
func New(opts Options) (*Client, error) {
	c := &Client{namespace: metav1.NamespaceDefault, releaseNamespace: cmp.Or(opts.RouterNamespace, routerconn.DefaultNamespace)}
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

// Close drops the client's idle connections. It releases no sandboxes: it lifts the
// leases of those that are left, so that they stay.
func (c *Client) Close() {
	c.liftLeases()
	c.transport.Close()
}

// connectAPI builds the REST clients by hand, because API discovery would delay the first claim.
func (c *Client) connectAPI(config *rest.Config) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(extensions.AddToScheme(scheme), agents.AddToScheme(scheme), v1alpha1.AddToScheme(scheme),
		authenticationv1.AddToScheme(scheme), authorizationv1.AddToScheme(scheme),
		corev1.AddToScheme(scheme)); err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	config.Wrap(c.leases.readClock)
	config.ContentConfig = rest.ContentConfig{NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()}
	if config.QPS == 0 {
		config.QPS = -1 // client-go's default of 5 a second would queue a burst of claims.
	}
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	group := func(version schema.GroupVersion) rest.Interface {
		config.GroupVersion, config.APIPath = &version, "/apis"
		if version.Group == "" {
			config.APIPath = "/api"
		}
		kube, failure := rest.RESTClientForConfigAndClient(config, shared)
		err = cmp.Or(err, failure)
		return kube
	}
	c.claims = resource[*extensions.SandboxClaim]{group(extensions.GroupVersion), "sandboxclaims", "claim"}
	c.sandboxes = resource[*agents.Sandbox]{group(agents.GroupVersion), "sandboxes", "Sandbox"}
	c.snapshots = resource[*v1alpha1.SandboxSnapshot]{group(v1alpha1.GroupVersion), "sandboxsnapshots", "snapshot"}
	c.policies = resource[*v1alpha1.SandboxPolicy]{c.snapshots.kube, "sandboxpolicies", "policy"}
	c.reviews = resource[*authorizationv1.SelfSubjectAccessReview]{group(authorizationv1.SchemeGroupVersion), "selfsubjectaccessreviews", "review"}
	c.services = resource[*corev1.Service]{group(corev1.SchemeGroupVersion), "services", "Service"}
	c.configMaps = resource[*corev1.ConfigMap]{c.services.kube, "configmaps", "ConfigMap"}
	c.identity.reviews = resource[*authenticationv1.SelfSubjectReview]{
		group(authenticationv1.SchemeGroupVersion), "selfsubjectreviews", "review",
	}
	return err
}
