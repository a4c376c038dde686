// Package daemon is the main function of the parts that run as pods.
package daemon

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	_ "golang.org/x/crypto/x509roots/fallback" // The images contain no root CA certificates.
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/paddock-sandbox/paddock/internal/runtime/otlp"
)

// Main logs in JSON, exports spans, and gives run the command line and a context that ends at the first signal.
func Main(name string, run func(ctx context.Context, args []string) error) {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	klog.SetSlogLogger(slog.Default())
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // A second signal ends a drain at once.
	flush, err := otlp.Start(ctx, "paddock-"+name)
	if err == nil {
		err = run(ctx, os.Args[1:])
		flush()
	}
	if err != nil {
		slog.Error(name+" stopped", "error", err)
		os.Exit(1)
	}
}
