package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/cli/internal/mcpserver"
	"github.com/paddock-sandbox/paddock/client"
)

func newMCPCommand(clusterFlags *clusterFlags) *cobra.Command {
	var pool, existing string
	cmd := &cobra.Command{
		Use:   "mcp [flags]",
		Short: "Give an agent a sandbox, as an MCP server",
		Long: `Serve the Model Context Protocol on standard input and output, with tools that run
commands and read, write and list files. A sandbox is claimed at the first call, and
released when the client leaves.`,
		Example: `  paddock mcp -n agent-sandbox
  paddock mcp -n agent-sandbox --sandbox my-box`,
		Args: needs(0, 0, "this takes only flags", "-n agent-sandbox"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if pool != "" && existing != "" {
				return errors.New("give --pool for a new sandbox or --sandbox for an existing one, not both")
			}
			return clusterFlags.with(cmd, func(ctx context.Context, c *cluster) error {
				return mcpserver.Serve(ctx, mcpserver.Options{Version: version(), Borrowed: existing != "", Get: func(ctx context.Context) (*client.Sandbox, error) {
					if existing != "" {
						return c.attachQuietly(ctx, existing)
					}
					return c.claim(ctx, client.ClaimOptions{Pool: pool})
				}})
			})
		},
	}
	cmd.Flags().StringVar(&pool, "pool", "", poolUsage)
	cmd.Flags().StringVar(&existing, "sandbox", "", "use this claim or Sandbox instead, and leave it afterwards")
	return cmd
}
