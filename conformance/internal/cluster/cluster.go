// Package cluster connects to the cluster under test and discovers its features.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/report"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/kube/kubeconfig"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

const discoveryTimeout = time.Minute

// Options says where the cluster and its router are.
type Options struct {
	Kubeconfig, Context string
	SystemNamespace     string
	RouterURL           string
	// RuntimeClasses, if any, are the only ones to test.
	RuntimeClasses []string
	// CNI is the operator's name for a network plugin that discovery cannot see.
	CNI string
	// MayCordon means that the operator has allowed cases to cordon nodes.
	MayCordon bool
	// MaxNodes limits the nodes on which a case is repeated.
	MaxNodes int
}

// Cluster holds the clients for the cluster under test, and what was discovered about it.
type Cluster struct {
	Options
	Config *rest.Config
	// Kube uses v1beta1 for the sandbox kinds. Alpha uses v1alpha1, and knows no other kinds.
	Kube, Alpha client.WithWatch
	Clientset   kubernetes.Interface
	SDK         *sdk.Client
	// Router and Anonymous both call the router. Router sends the kubeconfig's credentials, and Anonymous sends none.
	Router, Anonymous *http.Client
	Found             report.Cluster
	// UniquePodNames means that a Sandbox's pod is named by podname.Unique, instead of having the Sandbox's name.
	UniquePodNames bool

	transport *routerconn.Transport
	// allowedClasses maps each RuntimeClass that Paddock lets sandboxes use to its declared kind, such as gvisor. It is
	// nil if the controller is not Paddock's.
	allowedClasses map[string]string
	// These are the controller's settings.
	memorySleep  bool
	defaultClass string
	// samples holds the nodes to test for each RuntimeClass. The key "" stands for the nodes' default runtime.
	samples map[string]sample
}

// Connect creates the clients and discovers the cluster's features. It changes nothing in the cluster.
func Connect(ctx context.Context, opts Options) (*Cluster, error) {
	config, err := kubeconfig.Load(opts.Kubeconfig, opts.Context)
	if err != nil {
		return nil, err
	}
	config.QPS = -1 // Client-side queueing would be measured as the cluster's latency.
	config.UserAgent = "paddock-conformance"
	config.WarningHandler = rest.NoWarnings{}

	c := &Cluster{Options: opts, Config: config}
	if err := errors.Join(c.connectAPI(), c.connectRouter()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	if err := c.discover(ctx); err != nil {
		return nil, fmt.Errorf("inspect the cluster at %s: %w", config.Host, err)
	}
	return c, nil
}

// Close drops the connections to the router.
func (c *Cluster) Close() {
	c.SDK.Close()
	c.transport.Close()
}

func (c *Cluster) connectAPI() (err error) {
	if c.Clientset, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if c.Kube, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme.New()}); err != nil {
		return err
	}
	c.Alpha, err = client.NewWithWatch(c.Config, client.Options{Scheme: alphaScheme()})
	return err
}

func (c *Cluster) connectRouter() (err error) {
	if c.transport, err = routerconn.New(c.Config, routerconn.Options{URL: c.RouterURL, Namespace: c.SystemNamespace}); err != nil {
		return err
	}
	identified, err := routerconn.WithIdentity(c.Config, c.transport)
	if err != nil {
		return err
	}
	// Do not follow redirects, so that a sandbox cannot send the suite to another address.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.Router = &http.Client{Transport: identified, CheckRedirect: stay}
	c.Anonymous = &http.Client{Transport: c.transport, CheckRedirect: stay}
	c.SDK, err = sdk.New(sdk.Options{Config: c.Config, RouterURL: c.RouterURL, RouterNamespace: c.SystemNamespace})
	return err
}

// alphaScheme registers the v1beta1 Go types as v1alpha1. That works because they have the fields of both versions.
func alphaScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	add := func(group string, kinds ...runtime.Object) {
		version := schema.GroupVersion{Group: group, Version: "v1alpha1"}
		s.AddKnownTypes(version, kinds...)
		metav1.AddToGroupVersion(s, version)
	}
	add(agents.GroupVersion.Group, &agents.Sandbox{}, &agents.SandboxList{})
	add(extensions.GroupVersion.Group, &extensions.SandboxTemplate{}, &extensions.SandboxClaim{}, &extensions.SandboxWarmPool{})
	return s
}
