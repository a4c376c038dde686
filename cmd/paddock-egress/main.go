// Command paddock-egress lets allowed traffic out of sandboxes.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/paddock-sandbox/paddock/egress"
)

func main() {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	klog.SetSlogLogger(slog.Default())
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // A second signal ends the drain at once.
	if err := egress.Run(ctx, os.Args[1:]); err != nil {
		slog.Error("egress stopped", "error", err)
		os.Exit(1)
	}
}
