package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/admin/why"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
)

func newWhyCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "why [flags] [NAME...]",
		Short: "Explain why a sandbox or a pool is not ready or has lost work, and the fix",
		Long: `Explain the state of claims, Sandboxes or pools. With no name, explain all in the
namespace that are not ready or have lost work. It changes and wakes nothing.`,
		Example: `  paddock why my-box
  paddock why -n agent-sandbox`,
		RunE: func(cmd *cobra.Command, names []string) error {
			kube, c, err := clusterFlags.connectWithKube(cmd)
			everything := len(names) == 0
			if err == nil && everything {
				names, err = c.suspects(cmd.Context())
			}
			if err != nil {
				return err
			}
			explanations := []why.Explanation{}
			for _, name := range names {
				explanation, err := why.Explain(cmd.Context(), kube, c.namespace, name)
				if err != nil {
					return err
				}
				if !everything && explanation.Phase == api.PhaseRunning {
					explanation.Notes = append(explanation.Notes, c.killedCommands(cmd.Context(), name)...)
				}
				if !everything || explanation.State != sandboxstate.Ready || explanation.Lost != "" {
					explanations = append(explanations, explanation)
				}
			}
			if output.json {
				return printJSON(cmd.OutOrStdout(), explanations)
			}
			if len(explanations) == 0 {
				notify(cmd, "nothing in namespace %s is waiting or stuck, or has lost work", c.namespace)
			}
			for _, explanation := range explanations {
				printExplanation(cmd.OutOrStdout(), explanation)
			}
			return nil
		},
	}
	output.register(cmd)
	return cmd
}

// suspects returns the pools, if the caller may list them, and the sandboxes that are not ready or have lost work.
func (c *cluster) suspects(ctx context.Context) ([]string, error) {
	names, _ := c.names(ctx, poolResource, c.namespace)
	infos, err := c.client.List(ctx, client.ListOptions{Namespace: c.namespace})
	for _, info := range slices.DeleteFunc(infos, func(info client.Info) bool { return info.State == sandboxstate.Ready && info.Lost == nil }) {
		names = append(names, info.Name)
	}
	return names, err
}

// killedCommands describes the latest commands that were killed for exceeding a limit. Only the guest knows about
// those, so it returns nothing if the guest does not answer within a few seconds.
func (c *cluster) killedCommands(ctx context.Context, name string) (notes []string) {
	const most = 3
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	sandbox, err := c.attachQuietly(ctx, name)
	if err != nil {
		return nil
	}
	commands, _ := sandbox.Commands(ctx)
	for _, command := range slices.Backward(commands) {
		if result := command.Result; result != nil && result.Reason != "" && len(notes) < most {
			notes = append(notes, fmt.Sprintf("%s, started %s ago: %.400s", display.Shorten(display.CommandLine(command.Args), 60), display.Age(command.Started), result.Message))
		}
	}
	return notes
}

func printExplanation(w io.Writer, e why.Explanation) {
	word := e.State
	if word == sandboxstate.Starting && slices.Contains([]api.Phase{api.PhaseMoving, api.PhaseWaking, api.PhaseUnready}, e.Phase) {
		word = strings.ToLower(string(e.Phase))
	}
	fmt.Fprintf(w, "%s %s is %s\n", e.Kind, e.Name, word)
	line := func(label, text string) {
		if text != "" {
			fmt.Fprintf(w, "  %-6s %s\n", label+":", oneLine(text))
		}
	}
	if e.State != sandboxstate.Ready {
		line("Cause", e.Cause)
	}
	line("Fix", e.Fix)
	line("Lost", e.Lost)
	line("Awake", e.KeptAwake)
	for _, note := range e.Notes {
		line("Also", note)
	}
}
