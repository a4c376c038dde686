package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
)

type forkFlags struct {
	stepFlags
	opts  client.ForkOptions
	count int
}

func newForkCommand(clusterFlags *clusterFlags) *cobra.Command {
	flags := forkFlags{stepFlags: stepFlags{cluster: clusterFlags}, opts: client.ForkOptions{Lease: client.NoLease}}
	cmd := &cobra.Command{
		Use:   "fork [flags] (NAME | --snapshot SNAPSHOT)",
		Short: "Start copies of a running sandbox or of a snapshot",
		Long: `Start new sandboxes that carry on from where another is, and print their names.

NAME is a SandboxClaim's or a Sandbox's, with no writable volume. Either
all the forks start or none is left. They get its files and, where it has memory
sleep, its processes, with any secrets that were in memory.
A claim's forks are claims, and a bare Sandbox's are Sandboxes. They get NAME's
--ttl, counted from their own start, and none of its labels. A snapshot has no --ttl.`,
		Example: `  paddock fork -n agent-sandbox my-claim --count 5 --label job=eval --ttl 30m
  paddock fork -n agent-sandbox --snapshot model-loaded`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 || (len(args) == 1) == (flags.opts.Snapshot != "") {
				return errors.New("name either one sandbox or a snapshot, as in `paddock fork my-claim` or `paddock fork --snapshot my-snapshot`")
			}
			if flags.opts.TTL < 0 {
				return errors.New("--ttl must not be negative")
			}
			if flags.opts.TTL == 0 && cmd.Flags().Changed("ttl") {
				flags.opts.TTL = client.NoTTL
			}
			var forks []*client.Sandbox
			err := flags.await(cmd, "the forks to start", func(ctx context.Context, s step) (err error) {
				forks, err = flags.start(ctx, s, args)
				return err
			})
			if err != nil {
				return err
			}
			if forks[0].FilesOnly() {
				notify(cmd, "the forks have the files, but no processes: the memory could not be saved")
			}
			if ttl := forks[0].TTL(); ttl > 0 && flags.opts.TTL == 0 {
				notify(cmd, "the forks inherit --ttl %s, and are deleted then; --ttl 0 makes forks that stay", ttl)
			}
			return flags.print(cmd.OutOrStdout(), forks)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.opts.Snapshot, "snapshot", "", "SandboxSnapshot to start from, instead of a sandbox")
	cmd.Flags().IntVar(&flags.count, "count", 1, "how many forks, at most 100")
	cmd.Flags().DurationVar(&flags.opts.TTL, "ttl", 0, "delete each fork at this age, or never if 0 (default: as for NAME)")
	registerLabels(cmd, &flags.opts.Labels)
	return cmd
}

func (f *forkFlags) start(ctx context.Context, s step, args []string) ([]*client.Sandbox, error) {
	opts := f.opts
	if opts.Progress = s.report; opts.Snapshot != "" {
		opts.Namespace = s.namespace
		return s.client.ForkMany(ctx, opts, f.count)
	}
	source, err := s.attach(ctx, args[0])
	if err != nil {
		return nil, err
	}
	return source.ForkWith(ctx, opts, f.count)
}

func (f *forkFlags) print(w io.Writer, forks []*client.Sandbox) error {
	var list []sandboxJSON
	for _, fork := range forks {
		list = append(list, identify(fork))
	}
	if f.output.json {
		return printJSON(w, list)
	}
	for _, fork := range list {
		if _, err := fmt.Fprintln(w, fork.Name); err != nil {
			return err
		}
	}
	return nil
}
