package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
)

func newCreateCommand(clusterFlags *clusterFlags) *cobra.Command {
	flags, opts := stepFlags{cluster: clusterFlags}, client.ClaimOptions{Lease: client.NoLease}
	var env []string
	cmd := &cobra.Command{
		Use:   "create [flags] [NAME]",
		Short: "Claim a sandbox, and print its name",
		Long:  `Claim a sandbox and wait until it is ready. It stays until you remove it, or until --ttl.`,
		Example: `  box=$(paddock create -n agent-sandbox)
  paddock create -n agent-sandbox my-box --ttl 2h --label job=eval
  paddock create -n agent-sandbox -e MODE=test -e API_TOKEN --allow api.example.com`,
		Args: needs(0, 1, "give at most one name", "my-box"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if opts.TTL < 0 {
				return errors.New("--ttl must not be negative")
			}
			if len(args) == 1 {
				opts.Name = args[0]
			}
			entries, err := resolveEnv(env)
			if err != nil {
				return err
			}
			opts.Env = byName(entries)
			var sandbox *client.Sandbox
			if err := flags.await(cmd, "a sandbox", func(ctx context.Context, s step) (err error) {
				opts.Progress = s.report
				sandbox, err = s.claim(ctx, opts)
				return err
			}); err != nil {
				return err
			}
			if flags.output.json {
				return printJSON(cmd.OutOrStdout(), identify(sandbox))
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), sandbox.ClaimName())
			return err
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&opts.Pool, "pool", "", poolUsage)
	cmd.Flags().DurationVar(&opts.TTL, "ttl", 0, "delete the sandbox at this age (default: never)")
	cmd.Flags().StringArrayVarP(&env, "env", "e", nil, "`NAME=value` for every command in the sandbox, or NAME to pass on your own; repeat for more")
	registerNetwork(cmd, &opts.Network)
	registerVolumes(cmd, &opts.Volumes)
	registerLabels(cmd, &opts.Labels)
	return cmd
}
