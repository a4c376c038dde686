// Package benchmarks measures any controller of the sandbox API from outside, with only a kubeconfig.
package benchmarks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	exitWorse     = 1
	exitCannotRun = 2
)

var (
	errRegressed = errors.New("some figures are worse than the baseline's")
	errMissed    = errors.New("some targets were missed")
)

// Main runs a command line and returns its exit code.
func Main(args []string) int {
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	signal.Ignore(syscall.SIGPIPE) // A closed pipe must not skip the clean-up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // Restore the default handlers, so that a second signal ends the process.

	root := &cobra.Command{Use: "benchmarks", Short: "Measure a sandbox cluster", SilenceUsage: true, SilenceErrors: true}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(runCommand(), mergeCommand(), checkCommand())
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "benchmarks:", err)
	if errors.Is(err, errRegressed) || errors.Is(err, errMissed) {
		return exitWorse
	}
	return exitCannotRun
}
