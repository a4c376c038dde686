package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
)

func newSuspendCommand(clusterFlags *clusterFlags) *cobra.Command {
	return changeState(clusterFlags, "suspended", (*client.Sandbox).Suspend, &cobra.Command{
		Use:   "suspend [flags] NAME",
		Short: "Stop a sandbox until it is resumed",
		Long: `Stop a sandbox and remove its pod. Requests don't wake it: only resume does.

NAME is a SandboxClaim's or a Sandbox's. Its processes and files are kept where
the cluster has memory sleep, and otherwise only its volumes. If saving the
memory fails, the sandbox carries on running and the command fails.`,
		Example: `  paddock suspend -n agent-sandbox my-claim`,
	})
}

func newResumeCommand(clusterFlags *clusterFlags) *cobra.Command {
	return changeState(clusterFlags, "running", (*client.Sandbox).Resume, &cobra.Command{
		Use:   "resume [flags] NAME",
		Short: "Start a sandbox that is suspended or asleep",
		Long: `Start a sandbox that is suspended or asleep, and wait until it is ready.

NAME is a SandboxClaim's or a Sandbox's. If its memory was not kept, it starts
afresh with its volumes; the command says so, and still succeeds.`,
		Example: `  paddock resume -n agent-sandbox my-claim
  paddock resume -n agent-sandbox my-claim -o json | jq .memoryKept`,
	})
}

type memoryJSON struct {
	sandboxJSON
	MemoryKept bool   `json:"memoryKept"`
	Reason     string `json:"reason"`
	Message    string `json:"message"`
}

// changeState completes a command that brings one sandbox into a state and says what became of its memory.
func changeState(clusterFlags *clusterFlags, state string, change func(*client.Sandbox, context.Context) (client.Memory, error), cmd *cobra.Command) *cobra.Command {
	flags := stepFlags{cluster: clusterFlags}
	flags.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one claim or Sandbox, as in `%s my-claim`", cmd.CommandPath())
		}
		var result memoryJSON
		err := flags.await(cmd, args[0]+" to be "+state, func(ctx context.Context, s step) error {
			sandbox, err := s.attach(ctx, args[0])
			if err != nil {
				return err
			}
			memory, err := change(sandbox, ctx)
			result = memoryJSON{identify(sandbox), memory.Kept, memory.Reason, memory.Message}
			return err
		})
		if err != nil {
			return err
		}
		withOrWithout := "with"
		if !result.MemoryKept {
			withOrWithout = "without"
			notify(cmd, "memory was not kept, so its processes and any files outside persistent volumes are gone: %s", oneLine(result.Reason+": "+result.Message))
		}
		if flags.output.json {
			return printJSON(cmd.OutOrStdout(), result)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is %s, %s its memory\n", args[0], state, withOrWithout)
		return err
	}
	return cmd
}
