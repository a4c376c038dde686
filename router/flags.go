package router

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/router/internal/auth"
	"github.com/paddock-sandbox/paddock/router/internal/e2b"
	"github.com/paddock-sandbox/paddock/router/internal/preview"
)

type options struct {
	listen, healthListen       string
	tlsListen, tlsDir          string
	pathPrefix                 string
	drainDelay, drainTimeout   time.Duration
	maxTimeout, wakeTimeout    time.Duration
	maxRequests, maxPerSandbox int
	namespace, clusterDomain   string
	networkMode                string
	gateways                   []string // as user names
	kubeconfig                 string
	previewDomain              preview.Domain
	api                        e2b.Settings
}

var validPrefix = regexp.MustCompile(`^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)+/?$`)

func parseFlags(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("paddock-router", flag.ContinueOnError)
	flags.StringVar(&o.listen, "listen", ":8080", "address for traffic to sandboxes")
	flags.StringVar(&o.tlsDir, "tls-dir", "", "folder with tls.crt and tls.key; they take the place of the certificate that is made in the cluster")
	flags.StringVar(&o.tlsListen, "tls-listen", ":8443", "address for HTTPS")
	flags.StringVar(&o.healthListen, "health-listen", ":8081", "address for /healthz, /readyz and /metrics")
	flags.StringVar(&o.pathPrefix, "path-prefix", "", "also route <prefix>/<namespace>/<id>/<port>/...; off when empty")
	flags.Func("preview-domain", "serve sandboxes' ports at <port>-<id>.`domain`, which may have a :port; off by default", func(text string) (err error) {
		o.previewDomain, err = preview.ParseDomain(text)
		return err
	})
	flags.DurationVar(&o.drainDelay, "drain-delay", 5*time.Second, "how long to go on accepting connections after SIGTERM")
	flags.DurationVar(&o.drainTimeout, "drain-timeout", 5*time.Minute, "how long to then wait for open requests")
	flags.DurationVar(&o.maxTimeout, "max-timeout", 24*time.Hour, "longest wait for a sandbox to begin a response; X-Sandbox-Timeout lowers it")
	flags.DurationVar(&o.wakeTimeout, "wake-timeout", 2*time.Minute, "longest wait for a sandbox to wake; X-Sandbox-Timeout lowers it")
	flags.IntVar(&o.maxRequests, "max-requests", 4096, "most requests open at once; one namespace may hold three quarters")
	flags.IntVar(&o.maxPerSandbox, "max-requests-per-sandbox", 512, "most requests open at once to one sandbox")
	flags.StringVar(&o.namespace, "namespace", "agent-sandbox-system", "the namespace that the router runs in")
	flags.StringVar(&o.clusterDomain, "cluster-domain", "cluster.local", "the cluster's DNS domain, for the certificate")
	flags.StringVar(&o.networkMode, "network-mode", "proxy", "proxy or cilium; with cilium, a list of hosts says that Hubble has the rest")
	flags.Func("trusted-gateway", "`namespace/service-account` of a gateway that authenticates its own callers; repeat for more", o.addGateway)
	flags.StringVar(&o.api.Builder.URL, "builder-url", "", "address of the builder; template builds are off when empty")
	flags.StringVar(&o.api.Builder.TokenFile, "builder-token-file", "/etc/paddock/builder/token", "file with a token for the builder's audience")
	volumeSize := resource.QuantityValue{Quantity: resource.MustParse("1Gi")}
	flags.Var(&volumeSize, "volume-size", "size of the volumes that API keys create")
	flags.StringVar(&o.api.Volumes.StorageClass, "volume-class", "", "their StorageClass; the cluster's default when empty")
	flags.BoolVar(&o.api.Volumes.Shared, "volume-shared", false, "make them ReadWriteMany")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig file; by default $KUBECONFIG, ~/.kube/config or the pod's service account")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: the router takes only flags", flags.Arg(0))
	case o.pathPrefix != "" && !validPrefix.MatchString(o.pathPrefix):
		return o, fmt.Errorf("--path-prefix %q must be a plain path, such as /sandboxes", o.pathPrefix)
	case o.drainDelay < 0 || o.drainTimeout < 0:
		return o, errors.New("--drain-delay and --drain-timeout cannot be negative")
	case o.maxTimeout <= 0 || o.wakeTimeout <= 0:
		return o, errors.New("--max-timeout and --wake-timeout must be positive, such as 1h")
	case o.maxRequests <= 0 || o.maxPerSandbox <= 0:
		return o, errors.New("--max-requests and --max-requests-per-sandbox must be positive")
	case o.networkMode != "proxy" && o.networkMode != "cilium":
		return o, fmt.Errorf("--network-mode is %q: use proxy or cilium", o.networkMode)
	case len(validation.IsDNS1123Label(o.namespace)) > 0:
		return o, fmt.Errorf("--namespace %q must name the namespace that the router runs in", o.namespace)
	}
	o.pathPrefix, o.api.Volumes.Size = strings.TrimSuffix(o.pathPrefix, "/"), volumeSize.Quantity
	return o, nil
}

func (o *options) addGateway(value string) error {
	namespace, account, _ := strings.Cut(value, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(account)) > 0 {
		return errors.New("write it as namespace/service-account")
	}
	o.gateways = append(o.gateways, auth.ServiceAccountUser(namespace, account))
	return nil
}
