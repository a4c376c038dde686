// Command paddock-node puts the seccomp profiles on the node that it runs on.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/paddock-sandbox/paddock/node"
)

func main() {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := node.Run(ctx, os.Args[1:])
	stop()
	if err != nil {
		slog.Error("node agent stopped", "error", err)
		os.Exit(1)
	}
}
