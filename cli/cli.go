// Package cli is the paddock command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/paddock-sandbox/paddock/internal/runtime/otlp"
)

// exitOwnFailure is the exit code when paddock itself fails, and not the command that it runs. docker run, env and
// timeout use the same code.
const exitOwnFailure = 125

// exitError ends the program with code, after printing message if there is one.
type exitError struct {
	code    int
	message string
}

func (e *exitError) Error() string { return e.message }

func killedBy(sig syscall.Signal) *exitError { return &exitError{code: 128 + int(sig)} }

// Main runs the command with the arguments after the program's name and returns
// its exit code.
func Main(args []string) int {
	klog.SetLogger(logr.Discard()) // client-go's log lines would mix with the sandbox's stderr.
	root := newRootCommand()
	// kubectl runs its plugins, and asks them for completions, under these names.
	switch filepath.Base(os.Args[0]) {
	case "kubectl-paddock":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl paddock"}
	case "kubectl_complete-paddock":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)

	err := execute(interruptible(), root)
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		notify(root, "%s", harmless(err.Error()))
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	return exitOwnFailure
}

func execute(ctx context.Context, root *cobra.Command) error {
	if flush, err := otlp.Start(ctx, "paddock"); err != nil {
		notify(root, "not tracing: %v", err)
	} else {
		defer flush()
	}
	return root.ExecuteContext(ctx)
}

// interruptible returns a context that ends on the first signal to stop, with
// an *exitError as its cause. A second Ctrl-C ends the program at once.
func interruptible() context.Context {
	// Catch SIGPIPE, or a write to a closed pipe would kill the program before it cleans up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores SIGHUP, and Notify would undo that.
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		cancel(killedBy((<-signals).(syscall.Signal)))
		signal.Reset(syscall.SIGINT)
	}()
	return ctx
}

// notify prints a message to stderr, with a "paddock:" prefix that tells it apart from the sandbox's output.
func notify(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.ErrOrStderr(), "paddock: "+format+"\n", args...)
}
