// Package node is the agent that does, on each node, what needs the host.
package node

import (
	"context"
	"errors"
	"flag"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"github.com/paddock-sandbox/paddock/node/internal/profiles"
)

const repairInterval = 2 * time.Second

// Run runs the agent with the given command-line arguments until ctx ends.
func Run(ctx context.Context, args []string) error {
	o, err := parseFlags(args)
	if errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	ready := func() error { return nil }
	group, ctx := errgroup.WithContext(ctx)
	if o.seccomp {
		installer := profiles.New(o.seccompSource, o.seccompTarget)
		ready = installer.Ready
		group.Go(func() error {
			installer.Run(ctx, repairInterval)
			return nil
		})
	}
	if o.watchesCluster() {
		// A rollout with a faulty setting then stops at its first nodes.
		var started atomic.Bool
		profilesReady := ready
		ready = func() error {
			if !started.Load() {
				return errors.New("this node's sandboxes are not known yet")
			}
			return profilesReady()
		}
		group.Go(func() error { return serveCluster(ctx, o, registry, func() { started.Store(true) }) })
	}
	group.Go(func() error { return serveProbes(ctx, o.probeAddress, ready, registry) })
	return group.Wait()
}

func serveProbes(ctx context.Context, address string, ready func() error, metrics prometheus.Gatherer) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Addr: address, Handler: mux, ReadTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
