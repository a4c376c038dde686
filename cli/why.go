package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cli/internal/why"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/state"
)

func newWhyCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "why [flags] [NAME...]",
		Short: "Explain why a sandbox or a pool is not ready, and the fix",
		Long: `Explain the state of claims, Sandboxes or pools. With no name, explain all in the
namespace that are not ready. It changes and wakes nothing.`,
		Example: `  paddock why my-box
  paddock why -n agent-sandbox`,
		RunE: func(cmd *cobra.Command, names []string) error {
			kube, c, err := clusterFlags.administer(cmd)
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
				if !everything || explanation.State != state.Ready {
					explanations = append(explanations, explanation)
				}
			}
			if output.json {
				return printJSON(cmd.OutOrStdout(), explanations)
			}
			if len(explanations) == 0 {
				notify(cmd, "nothing in namespace %s is waiting or stuck", c.namespace)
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

// suspects returns the pools, if the caller may list them, and the sandboxes that are not ready.
func (c *cluster) suspects(ctx context.Context) ([]string, error) {
	names, _ := c.names(ctx, poolResource, c.namespace)
	infos, err := c.client.List(ctx, client.ListOptions{Namespace: c.namespace})
	for _, info := range slices.DeleteFunc(infos, func(info client.Info) bool { return info.State == state.Ready }) {
		names = append(names, info.Name)
	}
	return names, err
}

func printExplanation(w io.Writer, e why.Explanation) {
	fmt.Fprintf(w, "%s %s is %s\n", e.Kind, e.Name, e.State)
	line := func(label, text string) {
		if text != "" {
			fmt.Fprintf(w, "  %-6s %s\n", label+":", oneLine(text))
		}
	}
	if e.State != state.Ready {
		line("Cause", e.Cause)
	}
	line("Fix", e.Fix)
	for _, note := range e.Notes {
		line("Also", note)
	}
}
