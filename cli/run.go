package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

type runFlags struct {
	pool    string
	timeout time.Duration
	stdin   bool
}

func newRunCommand(clusterFlags *clusterFlags) *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run one command in a fresh sandbox",
		Long: `Claim a sandbox, run one command in it, stream the output and release it.

The exit code is the command's, or 124 if it ran out of time, 125 if paddock
itself failed, 126 if the command could not start and 127 if it was not found.`,
		Example: `  paddock run -n agent-sandbox -- python3 -c 'print(6*7)'
  echo hello | paddock run -n agent-sandbox -i -- tr a-z A-Z`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a command, as in `paddock run -- python3 --version`")
			}
			if flags.timeout < 0 {
				return errors.New("--timeout must not be negative")
			}
			cluster, err := clusterFlags.connect(cmd)
			if err != nil {
				return err
			}
			defer cluster.client.Close()
			return flags.run(cmd, cluster, args)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&flags.pool, "pool", "", "warm pool to claim from (default: the namespace's only one)")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 0, "limit for the whole run (default: 3m to get a sandbox, none for the command)")
	cmd.Flags().BoolVarP(&flags.stdin, "stdin", "i", false, "pass standard input to the command")
	return cmd
}

func (f runFlags) run(cmd *cobra.Command, cluster *cluster, args []string) error {
	ctx := cmd.Context()
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout,
			&exitError{code: guestwire.CodeTimedOut, message: fmt.Sprintf("stopped the command at --timeout %s", f.timeout)})
		defer cancel()
	}

	sandbox, err := f.claim(ctx, cmd, cluster)
	if err != nil {
		// A bare cancellation needs no words, but a claim left behind does.
		if _, several := err.(interface{ Unwrap() []error }); cmd.Context().Err() != nil && !several {
			return context.Cause(cmd.Context())
		}
		return err
	}

	command := client.Command{Args: args, Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr()}
	if f.stdin {
		command.Stdin = cmd.InOrStdin()
	}
	// A full pipe can block Exec in a write, and that must not hold up the release.
	ended := make(chan error, 1)
	go func() { ended <- outcome(sandbox.Exec(ctx, command)) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}

	if releaseErr := sandbox.Release(ctx); releaseErr != nil {
		if err == nil {
			return releaseErr
		}
		notify(cmd, "%v", releaseErr)
	}
	return err
}

func (f runFlags) claim(ctx context.Context, cmd *cobra.Command, cluster *cluster) (*client.Sandbox, error) {
	pool := f.pool
	if pool == "" {
		var err error
		if pool, err = cluster.defaultPool(ctx); err != nil {
			return nil, err
		}
	}
	report, stop := showProgress(cmd)
	defer stop()
	return cluster.client.Claim(ctx, client.ClaimOptions{Namespace: cluster.namespace, Pool: pool, Progress: report})
}

// outcome turns a command's end into paddock's own.
func outcome(result client.Result, err error) error {
	if notStarted, ok := errors.AsType[*client.StartError](err); ok {
		return &exitError{code: notStarted.ExitCode, message: notStarted.Message}
	}
	switch {
	case isClosedPipe(err):
		return killedBy(syscall.SIGPIPE)
	case err == nil && result.ExitCode != 0:
		return &exitError{code: result.ExitCode}
	default:
		return err
	}
}

// isClosedPipe is true when our own output has lost its reader, as under
// `paddock run ... | head`, and false of a broken network connection.
func isClosedPipe(err error) bool {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	return ok && errors.Is(pathErr, syscall.EPIPE)
}
