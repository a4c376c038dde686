// Package egress lets allowed traffic out of sandboxes: an HTTP proxy, a DNS
// filter and the far end of the fence check.
package egress

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/egress/internal/audit"
	"github.com/paddock-sandbox/paddock/egress/internal/authority"
	"github.com/paddock-sandbox/paddock/egress/internal/callers"
	"github.com/paddock-sandbox/paddock/egress/internal/nameserver"
	"github.com/paddock-sandbox/paddock/egress/internal/proxy"
	"github.com/paddock-sandbox/paddock/egress/internal/resolve"
	"github.com/paddock-sandbox/paddock/egress/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/kube/kubeconfig"
	"github.com/paddock-sandbox/paddock/internal/runtime/connlimit"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const (
	healthPort = 8081
	// maxProxyConnections and the limits on headers bound the proxy's memory.
	maxProxyConnections = 6000
	// Connections to the DNS and check ports are brief, so few are needed.
	maxBriefEach, maxBriefTotal = 16, 2048
	// idleTimeout is longer than model APIs let a request think.
	idleTimeout = 15 * time.Minute
)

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
	config.UserAgent = "paddock-egress"
	config.ContentType = runtime.ContentTypeProtobuf // A watch of pods in JSON costs both ends several times as much.
	config.QPS, config.Burst = 200, 400
	s, err := listen(nil, ports{
		proxy: egresswire.ProxyPort, dns: egresswire.DNSPort, check: egresswire.CheckPort, canary: egresswire.CanaryPort,
		health: healthPort, tally: egresswire.TallyPort,
	})
	if err != nil {
		return err
	}
	r := replica{options: o, config: config, sockets: s, lookup: net.DefaultResolver.LookupNetIP, isOwn: isOwn, logger: slog.Default()}
	return r.run(ctx)
}

// replica is one egress process and what it takes from outside.
type replica struct {
	options
	config  *rest.Config
	sockets *sockets
	lookup  resolve.LookupFunc
	// isOwn reports whether an address is the replica's own or loopback.
	isOwn  func(netip.Addr) bool
	logger *slog.Logger
}

func (r replica) run(ctx context.Context) error {
	// A signal ends this only during start-up: a draining replica still follows policy changes.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer r.sockets.close()

	directory, resolver := callers.NewDirectory(r.clusterDomain), resolve.New(r.lookup)
	log := audit.New(r.logger, directory)
	proxied := connlimit.New(r.sockets.proxy, connlimit.Limits{Each: r.maxConnections, Total: maxProxyConnections, Tenant: directory.Namespace})
	var ready atomic.Bool
	health := healthServer(ready.Load, proxied.Open, log)
	defer health.Close()
	go func() { _ = health.Serve(r.sockets.health) }() // If it fails, so do the probes.
	// This starts before the watches, so that the router does not wait for a replica that is still starting.
	tallies := r.tallyServer(directory)
	defer tallies.Close()
	go func() { _ = tallies.Serve(r.sockets.tally) }() // If it fails, the router says that this replica did not answer.

	cluster, err := corev1client.NewForConfig(r.config)
	if err != nil {
		return err
	}
	keeper := &authority.Keeper{Secrets: cluster.Secrets(r.namespace)}
	started := context.AfterFunc(ctx, end)
	if err = directory.Watch(life, r.config); err == nil {
		err = keeper.Refresh(life, time.Now())
	}
	if !started() {
		return nil
	} else if err != nil {
		return err
	}
	go keeper.Follow(life)

	forwarder := (&proxy.Proxy{
		Directory: directory, Resolver: resolver, Log: log, Dial: r.sockets.dial, IdleTimeout: idleTimeout, Via: r.via,
		Roots: r.roots, Authority: keeper.Current, Secrets: secrets.New(func(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
			return cluster.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		}),
	}).Server(life)
	defer forwarder.Close()
	names := &nameserver.Handler{Directory: directory, Resolver: resolver, Log: log}
	brief := func(listener *net.TCPListener) net.Listener {
		return connlimit.New(listener, connlimit.Limits{Each: maxBriefEach, Total: maxBriefTotal, Tenant: directory.Namespace})
	}
	servers := []func() error{
		func() error { return serveCanary(r.sockets.canary) },
		func() error { return checkServer(directory, keeper.Current).Serve(brief(r.sockets.check)) },
		func() error { return forwarder.Serve(proxied) },
		(&dns.Server{Handler: names, PacketConn: r.sockets.dnsUDP, UDPSize: dns.DefaultMsgSize}).ActivateAndServe,
		(&dns.Server{Handler: names, Listener: brief(r.sockets.dnsTCP)}).ActivateAndServe,
	}
	failed := make(chan error, len(servers))
	for _, serve := range servers {
		go func() { failed <- serve() }()
	}
	ready.Store(true)
	r.logger.Info("serving")
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ready.Store(false)
	r.drain(life, forwarder, proxied)
	return nil
}

// drain waits for the Service to stop sending new connections, and then for the open ones.
func (r replica) drain(ctx context.Context, forwarder *http.Server, proxied *connlimit.Listener) {
	r.logger.Info("draining", "open", proxied.Open())
	time.Sleep(r.drainDelay)
	ctx, cancel := context.WithTimeout(ctx, r.drainTimeout)
	defer cancel()
	_ = forwarder.Shutdown(ctx) // It does not wait for tunnels, but the listener counts them.
	for ctx.Err() == nil && proxied.Open() > 0 {
		time.Sleep(50 * time.Millisecond)
	}
	if open := proxied.Open(); open > 0 {
		r.logger.Warn("cutting connections that outlasted --drain-timeout", "open", open)
	}
}
