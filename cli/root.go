package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "paddock",
		Short: "Run code in isolated sandboxes on Kubernetes",
		Example: `  paddock run -n agent-sandbox -- python3 -c 'print(6*7)'
  paddock run -n agent-sandbox -it -- bash`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	cluster := new(clusterFlags)
	cluster.register(root)
	group := func(title string, constructors ...func(*clusterFlags) *cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + " Commands:"})
		for _, construct := range constructors {
			cmd := construct(cluster)
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Basic", newRunCommand, newCreateCommand, newExecCommand, newCopyCommand, newListCommand, newRemoveCommand, newMCPCommand)
	group("Environment", newTemplateCommand, newVolumeCommand)
	group("Background", newPsCommand, newAttachCommand, newKillCommand)
	group("Network", newAllowCommand, newSecretCommand, newPortForwardCommand, newPreviewCommand, newTokenCommand)
	group("Sleep", newSuspendCommand, newResumeCommand, newSnapshotCommand, newForkCommand)
	group("Inspection", newUICommand, newWhyCommand, newHistoryCommand, newTopCommand, newAlertsCommand)
	group("Administration", newTenantCommand, newKeyCommand, newDoctorCommand)
	cluster.addCompletions(root)
	return root
}

// needs returns a check that a command has from least to most arguments. A negative most means no upper limit.
func needs(least, most int, what, example string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || (most >= 0 && len(args) > most) {
			return fmt.Errorf("%s, as in `%s`", what, strings.TrimSpace(cmd.CommandPath()+" "+example))
		}
		return nil
	}
}
