package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

// labKubeconfig is the kubeconfig that `make demo` writes in the checkout.
const labKubeconfig = ".lab/kubeconfig"

// clusterFlags are the flags that every subcommand shares.
type clusterFlags struct {
	kubeconfig      string
	overrides       clientcmd.ConfigOverrides
	routerURL       string
	routerNamespace string
}

// cluster is a connection to the cluster and namespace that clusterFlags select.
type cluster struct {
	config    *rest.Config
	namespace string
	client    *client.Client
	// cmd is the running command. Warnings are printed to its stderr.
	cmd *cobra.Command
}

func (f *clusterFlags) register(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default: as for kubectl)")
	flags.StringVar(&f.overrides.CurrentContext, "context", "", "kubeconfig context")
	flags.StringVar(&f.overrides.Context.Cluster, "cluster", "", "kubeconfig cluster")
	flags.StringVar(&f.overrides.Context.AuthInfo, "user", "", "kubeconfig user")
	flags.StringVarP(&f.overrides.Context.Namespace, "namespace", "n", "", "namespace (default: the context's)")
	flags.StringVar(&f.routerURL, "router-url", "", "address of the router (default: find it)")
	flags.StringVar(&f.routerNamespace, "router-namespace", routerconn.DefaultNamespace, "namespace that Paddock is installed in")
}

func (f *clusterFlags) connect(cmd *cobra.Command) (*cluster, error) {
	c, err := f.load(f.kubeconfig)
	if clientcmd.IsEmptyConfig(err) {
		c, err = f.loadLab(cmd)
	}
	if err != nil {
		return nil, err
	}
	c.cmd = cmd
	c.client, err = client.New(client.Options{Config: c.config, RouterURL: f.routerURL, RouterNamespace: f.routerNamespace})
	return c, err
}

// with connects to the cluster, calls work, and closes the connection. If a signal cancelled the work, it returns the
// exitError for that signal.
func (f *clusterFlags) with(cmd *cobra.Command, work func(context.Context, *cluster) error) error {
	c, err := f.connect(cmd)
	if err != nil {
		return err
	}
	defer c.client.Close()
	if err = work(cmd.Context(), c); errors.Is(err, context.Canceled) && cmd.Context().Err() != nil {
		return context.Cause(cmd.Context())
	}
	return err
}

// withSandbox attaches to an existing claim or Sandbox, and calls work with it.
func (f *clusterFlags) withSandbox(cmd *cobra.Command, name string, work func(context.Context, *client.Sandbox) error) error {
	return f.with(cmd, func(ctx context.Context, c *cluster) error {
		sandbox, err := c.attach(ctx, name)
		if err != nil {
			return err
		}
		err = work(ctx, sandbox)
		if errors.Is(err, client.ErrConnectionLost) {
			return fmt.Errorf("%w; `paddock why %s -n %s` shows whether the sandbox crashed or moved", err, name, c.namespace)
		}
		return err
	})
}

// attach returns a handle to the named sandbox. If the sandbox has lost processes or files, the handle's calls print a
// warning instead of failing.
func (c *cluster) attach(ctx context.Context, name string) (*client.Sandbox, error) {
	sandbox, err := c.attachQuietly(ctx, name)
	if err == nil {
		c.warnOfLosses(sandbox)
	}
	return sandbox, err
}

func (c *cluster) attachQuietly(ctx context.Context, name string) (*client.Sandbox, error) {
	return c.client.Attach(ctx, client.AttachOptions{Namespace: c.namespace, Name: name})
}

// connectWithKube is like connect, but also returns a general Kubernetes client, for commands that read or write objects
// directly.
func (f *clusterFlags) connectWithKube(cmd *cobra.Command) (kubeclient.Client, *cluster, error) {
	c, err := f.connect(cmd)
	if err != nil {
		return nil, nil, err
	}
	log.SetLogger(logr.Discard())
	config := rest.CopyConfig(c.config)
	config.QPS, config.Timeout = -1, time.Minute
	kube, err := kubeclient.New(config, kubeclient.Options{Scheme: scheme.New()})
	return kube, c, err
}

func (f *clusterFlags) load(path string) (*cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &f.overrides)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, err
	}
	namespace, _, err := loader.Namespace()
	return &cluster{config: config, namespace: namespace}, err
}

// loadLab falls back to the lab's kubeconfig in the current folder, when no other kubeconfig is configured.
func (f *clusterFlags) loadLab(cmd *cobra.Command) (*cluster, error) {
	if _, err := os.Stat(labKubeconfig); err != nil || f.kubeconfig != "" || os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
		return nil, errors.New("no cluster is configured; point KUBECONFIG or --kubeconfig at a kubeconfig, or start a lab with `make lab-up`")
	}
	c, err := f.load(labKubeconfig)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", labKubeconfig, err)
	}
	if !isLocalAndInert(c.config) {
		return nil, fmt.Errorf("no cluster is configured; if you trust ./%s, run `export KUBECONFIG=$PWD/%[1]s`", labKubeconfig)
	}
	notify(cmd, "no kubeconfig is set, so using ./%s", labKubeconfig)
	return c, nil
}

// isLocalAndInert reports whether a kubeconfig is safe to use although the user did not choose it. Any folder could
// contain a hostile one that runs a credential plugin or sends a local file to a remote server as its token.
func isLocalAndInert(config *rest.Config) bool {
	server, err := url.Parse(config.Host)
	if err != nil || config.ExecProvider != nil || config.AuthProvider != nil || config.Proxy != nil || config.BearerTokenFile != "" {
		return false
	}
	return server.Hostname() == "localhost" || net.ParseIP(server.Hostname()).IsLoopback()
}
