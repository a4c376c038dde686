package cli

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func newPreviewCommand(clusterFlags *clusterFlags) *cobra.Command {
	var ttl time.Duration
	cmd := &cobra.Command{
		Use:   "preview [flags] NAME PORT",
		Short: "Print a link that shows a sandbox's web server in a browser",
		Long: `Print a link with which anyone can open one port of a sandbox, until it expires.

The link runs no commands, reads no files and reaches no other port. Opening it
wakes a sandbox that is asleep. The link goes to standard output, and its expiry
to standard error.`,
		Example: `  paddock preview -n agent-sandbox my-claim 3000 --ttl 8h`,
		Args:    needs(2, 2, "name a sandbox and a port", "my-claim 3000"),
		RunE: func(cmd *cobra.Command, args []string) error {
			port, err := strconv.ParseUint(args[1], 10, 16)
			if err != nil || port == 0 {
				return fmt.Errorf("the port must be a number from 1 to 65535, not %q", args[1])
			}
			if ttl == 0 { // The SDK would treat 0 as the default lifetime.
				return errors.New("--ttl must be at least 1s: every link expires")
			}
			cluster, err := clusterFlags.connect(cmd)
			if err != nil {
				return err
			}
			defer cluster.client.Close()
			preview, err := cluster.client.Preview(cmd.Context(), client.PreviewOptions{
				Namespace: cluster.namespace, Name: args[0], Port: int(port), TTL: ttl,
			})
			if err != nil {
				return err
			}
			notify(cmd, "valid until %s, for anyone who has it", preview.Expires.Format(time.RFC3339))
			_, err = fmt.Fprintln(cmd.OutOrStdout(), preview.Link)
			return err
		},
	}
	cmd.Flags().DurationVar(&ttl, "ttl", routerwire.DefaultLinkLifetime,
		fmt.Sprintf("how long the link works, at most %gh", routerwire.MaxTokenLifetime.Hours()))
	return cmd
}
