// Package cluster connects to the cluster under test and reads its metrics.
package cluster

import (
	"context"
	"fmt"
	"net"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/kube/kubeconfig"
	"github.com/paddock-sandbox/paddock/internal/kube/release"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

// Options say how to reach a cluster.
type Options struct {
	Kubeconfig, Context string
	SystemNamespace     string
	RouterURL           string
	// Direct means that this machine can reach the cluster's pod and Service addresses. Unless it is set, those
	// addresses are never dialled.
	Direct bool
}

// Cluster holds the clients for the cluster under test, and what was discovered about it.
type Cluster struct {
	Options
	Config    *rest.Config
	Kube      client.Client
	Clientset kubernetes.Interface
	// SDK is nil unless Paddock is installed.
	SDK   *sdk.Client
	Found report.Subject
	// SimulatedRoom is how many pods the simulated nodes hold together.
	SimulatedRoom int

	settings           release.Settings
	hasMemorySleepNode bool
	simulatedNodes     []string
}

// Connect creates the clients and discovers the cluster's version, nodes and sandbox controller.
func Connect(ctx context.Context, options Options) (*Cluster, error) {
	config, err := kubeconfig.Load(options.Kubeconfig, options.Context)
	if err != nil {
		return nil, err
	}
	config.QPS = -1 // Turn off client-side rate limiting, which would be measured as the cluster's latency.
	c := &Cluster{Options: options, Config: config}
	if c.Kube, err = client.New(config, client.Options{Scheme: scheme.New()}); err != nil {
		return nil, err
	}
	if c.Clientset, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if err := c.discover(ctx); err != nil {
		return nil, fmt.Errorf("look at the cluster at %s: %w", config.Host, err)
	}
	if c.Found.Name != report.Paddock {
		return c, nil
	}
	return c, c.connectRouter(ctx)
}

func (c *Cluster) connectRouter(ctx context.Context) (err error) {
	if c.Direct && c.RouterURL == "" {
		var service corev1.Service
		if err := c.Kube.Get(ctx, client.ObjectKey{Namespace: c.SystemNamespace, Name: routerconn.ServiceName}, &service); err != nil {
			return fmt.Errorf("find the router (or give --router-url): %w", err)
		}
		c.RouterURL = "https://" + net.JoinHostPort(service.Spec.ClusterIP, "8443")
	}
	c.SDK, err = sdk.New(sdk.Options{Config: c.Config, RouterURL: c.RouterURL, RouterNamespace: c.SystemNamespace})
	return err
}

// Close drops idle connections.
func (c *Cluster) Close() {
	if c.SDK != nil {
		c.SDK.Close()
	}
}
