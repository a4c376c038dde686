package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func newTokenCommand(clusterFlags *clusterFlags) *cobra.Command {
	var ttl time.Duration
	var port uint16
	cmd := &cobra.Command{
		Use:   "token [flags] NAME",
		Short: "Print a short-lived token that reaches one sandbox",
		Long: `Print a bearer token with which the router admits anyone to one sandbox.

NAME is a SandboxClaim's or a Sandbox's. The token goes to standard output.
The headers that name its sandbox, and its expiry, go to standard error.

With --port, the token reaches only your own server on that port. It runs no
commands and reads no files.`,
		Example: `  TOKEN=$(paddock token -n agent-sandbox my-claim --ttl 1h)`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one claim or Sandbox, as in `paddock token my-claim`")
			}
			if ttl == 0 { // The SDK would treat 0 as the default lifetime.
				return errors.New("--ttl must be at least 1s: every token expires")
			}
			if port == 0 && cmd.Flags().Changed("port") { // The SDK would treat 0 as every port.
				return errors.New("--port must be from 1 to 65535")
			}
			cluster, err := clusterFlags.connect(cmd)
			if err != nil {
				return err
			}
			defer cluster.client.Close()
			token, err := cluster.client.Token(cmd.Context(), client.TokenOptions{
				Namespace: cluster.namespace, Name: args[0], Port: int(port), TTL: ttl,
			})
			if err != nil {
				return err
			}
			headers := fmt.Sprintf("%s: %s and %s: %s", routerwire.HeaderNamespace, token.Namespace, routerwire.HeaderID, token.Sandbox)
			if port != 0 {
				headers = fmt.Sprintf("%s: %d, %s", routerwire.HeaderPort, port, headers)
			}
			notify(cmd, "valid until %s, with %s", token.Expires.Format(time.RFC3339), headers)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token.Value)
			return err
		},
	}
	cmd.Flags().DurationVar(&ttl, "ttl", routerwire.DefaultTokenLifetime,
		fmt.Sprintf("how long the token works, at most %gh", routerwire.MaxTokenLifetime.Hours()))
	cmd.Flags().Uint16Var(&port, "port", 0, "the one port that the token reaches")
	return cmd
}
