// Package node is the agent that does, on each node, what needs the host.
package node

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-sandbox/paddock/node/internal/profiles"
)

const repairInterval = 2 * time.Second

// Run runs the agent with the given command-line arguments until ctx ends.
func Run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("paddock-node", flag.ContinueOnError)
	source := flags.String("seccomp-source", "/etc/paddock/seccomp", "the folder that holds the release's seccomp profiles")
	target := flags.String("seccomp-target", "/host/seccomp", "where the node's <kubelet root>/seccomp/paddock is mounted")
	address := flags.String("probe-address", ":8081", "where to serve /healthz and /readyz")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; paddock-node takes only flags", flags.Arg(0))
	}

	installer := profiles.New(*source, *target)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		installer.Run(ctx, repairInterval)
		return nil
	})
	group.Go(func() error { return serveProbes(ctx, *address, installer.Ready) })
	return group.Wait()
}

func serveProbes(ctx context.Context, address string, ready func() error) error {
	mux := http.NewServeMux()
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
