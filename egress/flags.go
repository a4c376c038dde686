package egress

import (
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

type options struct {
	clusterDomain            string
	maxConnections           int
	drainDelay, drainTimeout time.Duration
	namespace                string
	// roots verifies the hosts whose TLS egress ends. via is the operator's own proxy, or nil.
	roots      *x509.CertPool
	via        *url.URL
	kubeconfig string
}

func parseFlags(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("paddock-egress", flag.ContinueOnError)
	flags.StringVar(&o.clusterDomain, "cluster-domain", "cluster.local", "the cluster's DNS domain")
	flags.IntVar(&o.maxConnections, "max-connections-per-sandbox", 256, "how many proxy connections one sandbox may hold open")
	flags.DurationVar(&o.drainDelay, "drain-delay", 5*time.Second, "how long to go on accepting connections after SIGTERM")
	flags.DurationVar(&o.drainTimeout, "drain-timeout", 2*time.Minute, "how long to then wait for open requests and tunnels")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig file; by default $KUBECONFIG, ~/.kube/config or the pod's service account")
	flags.StringVar(&o.namespace, "namespace", "agent-sandbox-system", "the release's namespace")
	authorities := flags.String("upstream-authorities", "", "a PEM file of private authorities by which to verify hosts, beside the public ones")
	err := flags.Parse(args)
	if err != nil {
		return o, err
	}
	if o.roots, err = rootsWith(*authorities); err != nil {
		return o, err
	}
	if o.via, err = parseVia(os.Getenv(envVia)); err != nil {
		return o, err
	}
	domain, valid := egresswire.CanonicalName(o.clusterDomain)
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: egress takes only flags", flags.Arg(0))
	case !valid:
		return o, fmt.Errorf("--cluster-domain %q must be a DNS name, such as cluster.local", o.clusterDomain)
	case o.maxConnections < 1 || o.maxConnections > maxProxyConnections/2:
		return o, fmt.Errorf("--max-connections-per-sandbox must be from 1 to %d; for more, add replicas", maxProxyConnections/2)
	case o.drainDelay < 0 || o.drainTimeout < 0:
		return o, errors.New("--drain-delay and --drain-timeout cannot be negative")
	}
	o.clusterDomain = domain
	return o, nil
}

func rootsWith(file string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil || file == "" {
		return roots, err
	}
	text, err := os.ReadFile(file)
	if err == nil && !roots.AppendCertsFromPEM(text) {
		err = errors.New("it has no certificate in PEM")
	}
	if err != nil {
		return nil, fmt.Errorf("--upstream-authorities, which is the key ca.crt of egress.upstream.caConfigMap: %w", err)
	}
	return roots, nil
}

// envVia is a variable and no flag, because its URL may have a password.
const envVia = "PADDOCK_UPSTREAM_PROXY"

func parseVia(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	via, err := url.Parse(text)
	if err == nil {
		_, _, err = net.SplitHostPort(via.Host)
	}
	if err != nil || via.Scheme != "http" {
		return nil, errors.New("the proxy in egress.upstream must be http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with other characters percent-encoded")
	}
	return via, nil
}
