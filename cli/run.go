package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
)

type runFlags struct {
	commandFlags
	pool    string
	labels  map[string]string
	network client.Network
	volumes []client.VolumeMount
}

func newRunCommand(clusterFlags *clusterFlags) *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run one command in a fresh sandbox",
		Long:  "Claim a sandbox, run one command in it, stream the output and release it.\n" + exitCodes,
		Example: `  paddock run -n agent-sandbox -- python3 -c 'print(6*7)'
  echo hello | paddock run -n agent-sandbox -i -- tr a-z A-Z`,
		Args: needs(1, -1, "name a command", "-- python3 --version"),
		RunE: func(cmd *cobra.Command, args []string) error {
			command, err := flags.describe(args)
			if err != nil {
				return err
			}
			cluster, err := clusterFlags.connect(cmd)
			if err != nil {
				return err
			}
			defer cluster.client.Close()
			return flags.run(cmd, cluster, command)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&flags.pool, "pool", "", poolUsage)
	registerNetwork(cmd, &flags.network)
	registerVolumes(cmd, &flags.volumes)
	registerLabels(cmd, &flags.labels)
	flags.register(cmd, "limit for the whole run (default: 3m to get a sandbox, none for the command)")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, cluster *cluster, command client.Command) error {
	ctx, cancel := f.limit(cmd.Context())
	defer cancel()
	report, stop := showProgress(cmd)
	sandbox, err := cluster.claim(ctx, client.ClaimOptions{Pool: f.pool, Labels: f.labels, Network: f.network, Volumes: f.volumes, Progress: report})
	if stop(); err != nil {
		// After a signal, exit without a message. The exception is a joined error, which means that the claim could not
		// be cleaned up: the user needs to know that.
		if _, several := err.(interface{ Unwrap() []error }); cmd.Context().Err() != nil && !several {
			return context.Cause(cmd.Context())
		}
		return err
	}
	err = f.stream(ctx, cmd, sandbox, command)
	if releaseErr := sandbox.Release(ctx); releaseErr != nil {
		if exit, ok := errors.AsType[*exitError](err); err == nil || (ok && exit.code == 0) {
			return releaseErr
		}
		notify(cmd, "%v", releaseErr)
	}
	return err
}
