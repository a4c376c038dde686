// Package conformance tests a sandbox cluster from outside, with only a kubeconfig.
package conformance

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/core"
	"github.com/paddock-sandbox/paddock/conformance/internal/detection"
	"github.com/paddock-sandbox/paddock/conformance/internal/durability"
	"github.com/paddock-sandbox/paddock/conformance/internal/e2b"
	"github.com/paddock-sandbox/paddock/conformance/internal/isolation"
	"github.com/paddock-sandbox/paddock/conformance/internal/load"
	"github.com/paddock-sandbox/paddock/conformance/internal/report"
	"github.com/paddock-sandbox/paddock/conformance/internal/secrets"
	"github.com/paddock-sandbox/paddock/conformance/internal/sleep"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// profiles run in this order.
var profiles = []suite.Profile{
	core.Profile, isolation.Profile, sleep.Profile, durability.Profile, e2b.Profile, secrets.Profile, detection.Profile, load.Latency, load.Scale,
}

const (
	exitFailed      = 1
	exitCannotRun   = 2
	exitInterrupted = 130
)

// Main runs the suite with the given command line, and exits.
func Main(args []string) {
	cmd, err := parse(args, os.Stdout)
	switch {
	case errors.Is(err, flag.ErrHelp):
		os.Exit(0)
	case err != nil:
		os.Exit(cannotRun(err))
	case cmd.list:
		list(os.Stdout, cmd.profiles)
		os.Exit(0)
	}
	// Silence the client libraries, which would only log errors that the cases already report.
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())

	// e2e-framework needs a *testing.T. Exiting from inside the test keeps the
	// testing package's own summary out of the output.
	testing.Init()
	_ = flag.CommandLine.Parse(nil)
	testing.Main(regexp.MatchString, []testing.InternalTest{{
		Name: "conformance",
		F:    func(t *testing.T) { os.Exit(run(t, cmd)) },
	}}, nil, nil)
}

func run(t *testing.T, cmd *command) int {
	// A closed terminal or pipe must not skip the clean-up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // Restore the default handlers, so that a second signal ends the process.

	target, err := cluster.Connect(ctx, cmd.cluster)
	if err != nil {
		return cannotRun(err)
	}
	defer target.Close()

	progress := report.NewProgress(os.Stdout)
	result, cleanupErr := suite.Run(ctx, t, target, cmd.profiles, cmd.suite, progress)
	result.SuiteVersion, result.Arguments = version(), cmd.args
	progress.Summary(result)
	if err := errors.Join(cleanupErr, result.Write(cmd.reports)); err != nil {
		return cannotRun(err)
	}
	progress.Note("Reports are in %s: conformance.html, .md, .json and .xml", cmd.reports)
	switch {
	case result.Interrupted:
		return exitInterrupted
	case result.Failed():
		return exitFailed
	default:
		return 0
	}
}

func cannotRun(err error) int {
	fmt.Fprintln(os.Stderr, "conformance:", err)
	return exitCannotRun
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
