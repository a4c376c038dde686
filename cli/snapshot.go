package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

type snapshotJSON struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Sandbox   string `json:"sandbox"`
	SizeBytes int64  `json:"sizeBytes"`
	FilesOnly bool   `json:"filesOnly"`
}

func newSnapshotCommand(clusterFlags *clusterFlags) *cobra.Command {
	flags := stepFlags{cluster: clusterFlags}
	cmd := &cobra.Command{
		Use:   "snapshot [flags] NAME [SNAPSHOT]",
		Short: "Save a running sandbox, to fork it later",
		Long: `Save a sandbox's files and, where it has memory sleep, its processes. Print the
snapshot's name.

NAME is a SandboxClaim's or a Sandbox's, with no writable volume. It
carries on running. The snapshot gets a random name unless you give one, and
stays until you remove it with kubectl delete sandboxsnapshot.`,
		Example: `  paddock snapshot -n agent-sandbox my-claim model-loaded
  paddock fork -n agent-sandbox --snapshot model-loaded`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return errors.New("name one claim or Sandbox and, if you like, the snapshot, as in `paddock snapshot my-claim my-snapshot`")
			}
			var result snapshotJSON
			if len(args) == 2 {
				result.Name = args[1]
			}
			err := flags.await(cmd, args[0]+" to be saved", func(ctx context.Context, s step) error {
				sandbox, err := s.attach(ctx, args[0])
				if err != nil {
					return err
				}
				saved, err := sandbox.Snapshot(ctx, result.Name)
				result = snapshotJSON{saved.Name, sandbox.Namespace(), sandbox.Name(), saved.SizeBytes, saved.FilesOnly}
				return err
			})
			if err != nil {
				return err
			}
			if result.FilesOnly {
				notify(cmd, "only the files were saved, so forks start with no processes")
			}
			if flags.output.json {
				return printJSON(cmd.OutOrStdout(), result)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), result.Name)
			return err
		},
	}
	flags.register(cmd)
	return cmd
}
