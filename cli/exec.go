package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
)

func newExecCommand(clusterFlags *clusterFlags) *cobra.Command {
	var flags commandFlags
	var detach bool
	cmd := &cobra.Command{
		Use:   "exec [flags] NAME -- COMMAND [ARG...]",
		Short: "Run a command in a sandbox",
		Long: "Run a command, at most once, and stream its output. A sleeping sandbox wakes, and\n" +
			"one that is restarting is waited for, up to 3 minutes.\n" + exitCodes,
		Example: `  paddock exec my-box -- sh -c 'ls | wc -l'
  paddock exec -it my-box -- bash
  id=$(paddock exec -d my-box -- python3 -m http.server)`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 || cmd.ArgsLenAtDash() != 1 {
				return fmt.Errorf("name a sandbox, and put the command after --, as in `%s my-box -- ls -l`", cmd.CommandPath())
			}
			if detach && (flags.stdin || flags.terminal) {
				return errors.New("a background process has no input or terminal; leave out -d, or -i and -t")
			}
			command, err := flags.describe(args[1:])
			if err != nil {
				return err
			}
			command.Progress = func(status client.ClaimStatus) {
				notify(cmd, "waiting for %s: %s: %s", args[0], status.Reason, oneLine(status.Message))
				if flags.terminal && isTerminal(os.Stderr) {
					fmt.Fprint(cmd.ErrOrStderr(), "\r") // The terminal is in raw mode by now.
				}
			}
			return clusterFlags.withSandbox(cmd, args[0], func(ctx context.Context, sandbox *client.Sandbox) error {
				if !detach {
					ctx, cancel := flags.limit(ctx)
					defer cancel()
					return flags.stream(ctx, cmd, sandbox, command)
				}
				command.Timeout = flags.timeout
				process, err := sandbox.Start(ctx, command)
				if err != nil {
					return outcome(client.Result{}, err)
				}
				_, err = fmt.Fprintln(cmd.OutOrStdout(), process.ID())
				return err
			})
		},
	}
	flags.register(cmd, "limit for the command (default: none)")
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "run it in the background, and print its ID")
	return cmd
}
