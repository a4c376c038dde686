package egress

import (
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/paddock-sandbox/paddock/internal/egresswire"
)

type options struct {
	clusterDomain            string
	maxConnections           int
	drainDelay, drainTimeout time.Duration
	kubeconfig               string
}

func parseFlags(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("paddock-egress", flag.ContinueOnError)
	flags.StringVar(&o.clusterDomain, "cluster-domain", "cluster.local", "the cluster's DNS domain")
	flags.IntVar(&o.maxConnections, "max-connections-per-sandbox", 256, "how many proxy connections one sandbox may hold open")
	flags.DurationVar(&o.drainDelay, "drain-delay", 5*time.Second, "how long to go on accepting connections after SIGTERM")
	flags.DurationVar(&o.drainTimeout, "drain-timeout", 2*time.Minute, "how long to then wait for open requests and tunnels")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig file; by default $KUBECONFIG, ~/.kube/config or the pod's service account")
	if err := flags.Parse(args); err != nil {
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
