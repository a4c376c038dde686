package cli

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
)

func registerNetwork(cmd *cobra.Command, network *client.Network) {
	cmd.Flags().StringSliceVar(&network.Allow, "allow", nil, "`hosts` that this sandbox alone may reach, from those that its policy offers on request")
	cmd.Flags().StringSliceVar(&network.Deny, "deny", nil, "`hosts` of its policy that this sandbox may not reach, or '*' for all but those of --allow")
	cmd.Flags().StringSliceVar(&network.Secrets, "secret", nil, "`secrets` that this sandbox may use, from those that its policy offers on request")
}
