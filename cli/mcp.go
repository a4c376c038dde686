package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/cli/internal/mcpserver"
	"github.com/paddock-sandbox/paddock/client"
)

func newMCPCommand(clusterFlags *clusterFlags) *cobra.Command {
	var pool, existing string
	var maxWait time.Duration
	cmd := &cobra.Command{
		Use:   "mcp [flags]",
		Short: "Give an agent a sandbox, as an MCP server",
		Long: `Serve the Model Context Protocol on standard input and output, with tools that run
commands, manage background processes, and read, write, edit and list files. A sandbox
is claimed at the first call, and released when the client leaves.`,
		Example: `  paddock mcp -n agent-sandbox
  paddock mcp -n agent-sandbox --sandbox my-box`,
		Args: needs(0, 0, "this takes only flags", "-n agent-sandbox"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if pool != "" && existing != "" {
				return errors.New("give --pool for a new sandbox or --sandbox for an existing one, not both")
			}
			if maxWait < time.Second {
				return errors.New("--max-wait must be at least 1s; set it some seconds below your MCP client's timeout")
			}
			return clusterFlags.with(cmd, func(ctx context.Context, c *cluster) error {
				get := func(ctx context.Context) (*client.Sandbox, error) {
					if existing != "" {
						return c.attachQuietly(ctx, existing)
					}
					return c.claim(ctx, client.ClaimOptions{Pool: pool})
				}
				return mcpserver.Serve(ctx, mcpserver.Options{Version: version(), Get: get, Policy: c.policyName, Borrowed: existing != "", MaxWait: maxWait})
			})
		},
	}
	cmd.Flags().StringVar(&pool, "pool", "", poolUsage)
	cmd.Flags().StringVar(&existing, "sandbox", "", "use this claim or Sandbox instead, and leave it afterwards")
	cmd.Flags().DurationVar(&maxWait, "max-wait", mcpserver.DefaultMaxWait, "how long a call waits for a command before it answers with a process id")
	return cmd
}

// policyName returns the SandboxPolicy that a sandbox names or was bound to, or "" if that cannot be read.
func (c *cluster) policyName(ctx context.Context, sandbox *client.Sandbox) string {
	reader, err := metadata.NewForConfig(c.config)
	if err != nil {
		return ""
	}
	object, err := reader.Resource(agents.GroupVersion.WithResource("sandboxes")).Namespace(sandbox.Namespace()).Get(ctx, sandbox.Name(), metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return cmp.Or(object.Annotations[api.AnnotationPolicy], object.Annotations[api.AnnotationBoundPolicy])
}
