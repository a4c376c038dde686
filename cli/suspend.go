package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
)

func newSuspendCommand(clusterFlags *clusterFlags) *cobra.Command {
	var discard bool
	suspend := func(sandbox *client.Sandbox, ctx context.Context) (client.Memory, error) {
		if discard {
			return sandbox.SuspendAndDiscard(ctx)
		}
		return sandbox.Suspend(ctx)
	}
	cmd := changeState(clusterFlags, "suspended", suspend, &cobra.Command{
		Use:   "suspend [flags] NAME",
		Short: "Stop a sandbox until it is resumed",
		Long: `Save a sandbox and remove its pod. Requests don't wake it: only resume does.

NAME is a SandboxClaim's or a Sandbox's. Its files are kept and, where it has
memory sleep, its processes. If files or running processes would be lost, or the
save fails, the sandbox carries on running and the command fails.`,
		Example: `  paddock suspend -n agent-sandbox my-claim
  paddock suspend -n agent-sandbox my-claim --discard`,
	})
	cmd.Flags().BoolVar(&discard, "discard", false, "save what can be saved, and stop it even if the rest is lost")
	return cmd
}

func newResumeCommand(clusterFlags *clusterFlags) *cobra.Command {
	return changeState(clusterFlags, "running", (*client.Sandbox).Resume, &cobra.Command{
		Use:   "resume [flags] NAME",
		Short: "Start a sandbox that is suspended or asleep",
		Long: `Start a sandbox that is suspended or asleep, and wait until it is ready.

NAME is a SandboxClaim's or a Sandbox's. The command says what the sandbox has
kept. It succeeds even if that is only its volumes.`,
		Example: `  paddock resume -n agent-sandbox my-claim
  paddock resume -n agent-sandbox my-claim -o json | jq .filesKept`,
	})
}

type memoryJSON struct {
	sandboxJSON
	MemoryKept bool   `json:"memoryKept"`
	FilesKept  bool   `json:"filesKept"`
	Reason     string `json:"reason"`
	Message    string `json:"message"`
}

// changeState adds the flags and RunE to a suspend or resume command. The command calls change on one sandbox, and then
// prints whether its memory and files were kept.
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
			result = memoryJSON{identify(sandbox), memory.Kept, memory.FilesKept, memory.Reason, memory.Message}
			return err
		})
		if err != nil {
			return err
		}
		kept, cause := "with its memory", oneLine(result.Reason+": "+result.Message)
		switch {
		case result.MemoryKept && result.Message == api.MessageExecsEnded:
			kept = "with its memory, but without the processes that kubectl exec or a hook started"
		case result.MemoryKept:
		case result.FilesKept:
			kept = "with its files"
			if result.Reason != api.ReasonFilesOnly {
				notify(cmd, "its processes are gone: %s", cause)
			}
		default:
			kept = "without its memory or files"
			notify(cmd, "its processes and any files outside persistent volumes are gone: %s", cause)
		}
		if flags.output.json {
			return printJSON(cmd.OutOrStdout(), result)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is %s, %s\n", args[0], state, kept)
		return err
	}
	return cmd
}
