package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const exitCodes = `The exit code is the command's, or 124 if it ran out of time, 125 if paddock
itself failed, 126 if the command could not start and 127 if it was not found.
A command that is killed for using too much memory or disk gives 137, and the cause.`

// commandFlags are shared by run and exec.
type commandFlags struct {
	timeout         time.Duration
	stdin, terminal bool
	env             []string
	dir, user       string
}

func (f *commandFlags) register(cmd *cobra.Command, timeoutUsage string) {
	flags := cmd.Flags()
	flags.DurationVar(&f.timeout, "timeout", 0, timeoutUsage)
	flags.BoolVarP(&f.stdin, "stdin", "i", false, "pass standard input to the command")
	flags.BoolVarP(&f.terminal, "tty", "t", false, "give the command a terminal")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "`NAME=value` to set, or NAME to pass on your own; repeat for more")
	flags.StringVarP(&f.dir, "workdir", "w", "", "`folder` to run in (default: the work folder)")
	// The name --user is taken: it chooses the kubeconfig's user.
	flags.StringVarP(&f.user, "run-as", "u", "", "`name` or number of the user to run as, in a sandbox that runs as root")
}

// describe builds a client.Command from the flags and arguments. The caller sets its standard streams.
func (f *commandFlags) describe(args []string) (client.Command, error) {
	command := client.Command{Args: args, Dir: f.dir, User: f.user}
	if f.timeout < 0 {
		return command, errors.New("--timeout must not be negative")
	}
	var err error
	command.Env, err = resolveEnv(f.env)
	return command, err
}

// resolveEnv returns the values of --env as NAME=value entries. A bare NAME takes its value from paddock's own
// environment.
func resolveEnv(flags []string) (entries []string, _ error) {
	for _, entry := range flags {
		if !strings.Contains(entry, "=") {
			value, set := os.LookupEnv(entry)
			if !set {
				return nil, fmt.Errorf("--env %s has no value, and is not set here; write %[1]s=value", entry)
			}
			entry += "=" + value
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// byName turns NAME=value entries into a map. The last entry of a name wins.
func byName(entries []string) map[string]string {
	values := map[string]string{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return values
}

func (f *commandFlags) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if f.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, f.timeout,
		&exitError{code: guestwire.CodeTimedOut, message: fmt.Sprintf("stopped the command at --timeout %s", f.timeout)})
}

// stream runs a command in the sandbox, connected to paddock's own standard streams.
func (f *commandFlags) stream(ctx context.Context, cmd *cobra.Command, sandbox *client.Sandbox, command client.Command) (err error) {
	command.Stdout, command.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	if f.stdin {
		command.Stdin = cmd.InOrStdin()
	}
	if f.terminal {
		restore, err := lendTerminal(ctx, &command)
		if err != nil {
			return err
		}
		defer restore()
	}
	// Exec can block while writing to a full pipe. Run it in a goroutine, so that a timeout or a signal still lets the
	// caller clean up and exit.
	ended := make(chan error, 1)
	go func() { ended <- outcome(sandbox.Exec(ctx, command)) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// outcome converts a command's result into the error that sets paddock's exit code and message.
func outcome(result client.Result, err error) error {
	if notStarted, ok := errors.AsType[*client.StartError](err); ok {
		return &exitError{code: notStarted.ExitCode, message: notStarted.Message}
	}
	switch {
	case isClosedPipe(err):
		return killedBy(syscall.SIGPIPE)
	case err == nil && (result.ExitCode != 0 || result.Reason != ""):
		// Check Reason too: a shell can exit with 0 after a limit killed its child, and the user should still be told.
		return &exitError{code: result.ExitCode, message: oneLine(result.Message)}
	default:
		return err
	}
}

// isClosedPipe reports whether the reader of paddock's own output has gone, as in `paddock run ... | head`. It returns
// false for a broken network connection.
func isClosedPipe(err error) bool {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	return ok && errors.Is(pathErr, syscall.EPIPE)
}
