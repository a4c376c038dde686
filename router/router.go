// Package router carries authorised traffic into sandboxes.
package router

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/crdwait"
	"github.com/paddock-sandbox/paddock/internal/kube/kubeconfig"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
	"github.com/paddock-sandbox/paddock/router/internal/auth"
	"github.com/paddock-sandbox/paddock/router/internal/e2b"
	"github.com/paddock-sandbox/paddock/router/internal/find"
	"github.com/paddock-sandbox/paddock/router/internal/forward"
	"github.com/paddock-sandbox/paddock/router/internal/hosts"
	"github.com/paddock-sandbox/paddock/router/internal/route"
	"github.com/paddock-sandbox/paddock/router/internal/scoped"
	"github.com/paddock-sandbox/paddock/router/internal/serve"
	"github.com/paddock-sandbox/paddock/router/internal/slots"
	"github.com/paddock-sandbox/paddock/router/internal/wake"
)

// sandboxDialer notices within 90 s that a peer is gone. A gVisor sandbox that is killed takes its network stack with
// it, so it closes nothing. That stack is also silent while its sandbox gets no processor time, which has lasted over
// 20 s on a busy node, and a shorter limit would cut off the sandbox's running commands.
var sandboxDialer = net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 5 * time.Second, Count: 17}}

// Run serves as the command-line arguments say until ctx ends, then drains.
func Run(ctx context.Context, args []string) error {
	o, err := parseFlags(args)
	if errors.Is(err, flag.ErrHelp) {
		return nil
	}
	if err != nil {
		return err
	}
	config, err := kubeconfig.Load(o.kubeconfig, "")
	if err != nil {
		return err
	}
	plain, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer plain.Close()
	certificates, err := serverTLS(ctx, o, config)
	if err != nil {
		return err
	}
	secure, err := tls.Listen("tcp", o.tlsListen, certificates)
	if err != nil {
		return fmt.Errorf("--tls-listen: %w", err)
	}
	defer secure.Close()
	health, err := net.Listen("tcp", o.healthListen)
	if err != nil {
		return fmt.Errorf("--health-listen: %w", err)
	}
	defer health.Close()
	return run(ctx, o, config, []net.Listener{plain, secure}, health, os.Stdout)
}

func run(ctx context.Context, o options, config *rest.Config, traffic []net.Listener, health net.Listener, auditOut io.Writer) error {
	log := audit.New(auditOut)
	defer log.Close()
	h, err := newHandler(o, config, log, traffic[0].Addr())
	if err != nil {
		return err
	}
	server := &serve.Server{Handler: h, MaxRequests: o.maxRequests, DrainDelay: o.drainDelay, DrainTimeout: o.drainTimeout}
	probes := &http.Server{Handler: healthHandler(server, h), ReadTimeout: 30 * time.Second}
	defer probes.Close()
	go func() { _ = probes.Serve(health) }() // If it fails, so do the probes.

	for _, kind := range []schema.GroupVersionKind{
		agents.GroupVersion.WithKind("Sandbox"), extensions.GroupVersion.WithKind("SandboxClaim"),
		extensions.GroupVersion.WithKind("SandboxTemplate"), v1alpha1.GroupVersion.WithKind("SandboxKey"),
	} {
		if err := crdwait.Await(ctx, config, kind); err != nil && ctx.Err() == nil {
			return err
		}
	}
	// A signal stops the watches only during start-up: draining still needs them.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	started := context.AfterFunc(ctx, stopWatching)
	if err := errors.Join(h.finder.Start(watching), h.api.Start(watching)); !started() || err != nil {
		return nil
	}
	go h.keeper.Run(watching)
	slog.Info("serving", "address", traffic[0].Addr().String())
	return server.Serve(ctx, traffic...)
}

func newHandler(o options, config *rest.Config, log *audit.Log, plain net.Addr) (*handler, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "paddock-router"
	config.QPS = -1 // Each kind of call has its own limit. A shared one would let a flood of one delay the rest.
	builtIn := rest.CopyConfig(config)
	builtIn.ContentType = runtime.ContentTypeProtobuf // A watch of pods in JSON costs both ends several times as much.
	cluster, err := kubernetes.NewForConfig(builtIn)
	if err != nil {
		return nil, err
	}
	finder, err := find.New(config, cluster.CoreV1())
	if err != nil {
		return nil, err
	}
	keeper, err := wake.New(finder, o.wakeTimeout)
	if err != nil {
		return nil, err
	}
	collector, err := hosts.New(config, cluster.CoreV1(), o.namespace, o.networkMode == "cilium")
	if err != nil {
		return nil, err
	}
	issuer := scoped.NewIssuer(cluster.CoreV1().Secrets(o.namespace))
	api, err := e2b.New(config, issuer, ownURL(plain), o.previewDomain, o.api)
	if err != nil {
		return nil, err
	}
	return &handler{
		api:           api,
		builder:       o.api.Builder,
		parser:        route.Parser{PathPrefix: o.pathPrefix, MaxTimeout: o.maxTimeout},
		authenticator: auth.New(cluster, finder.NamespaceLabels, issuer, o.gateways),
		issuer:        issuer,
		finder:        finder,
		hosts:         collector,
		slots:         slots.New(o.maxRequests, o.maxPerSandbox),
		publicSlots:   slots.New(max(o.maxRequests/4, 1), max(o.maxPerSandbox/2, 1)),
		domain:        o.previewDomain,
		keeper:        keeper,
		forwarder:     forward.New(sandboxDialer.DialContext),
		requests:      newRequestCounter(),
		routing:       newRoutingHistogram(),
		audit:         log,
	}, nil
}

// ownURL is where this replica reaches itself. Such a request never leaves the pod, so it needs no TLS.
func ownURL(plain net.Addr) string {
	address := *plain.(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}
