package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/admin/alerts"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
)

func newAlertsCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	var everywhere bool
	cmd := &cobra.Command{
		Use:   "alerts [flags] [NAME]",
		Short: "List what the detection rules have found",
		Long: `List alerts, oldest first: all in the namespace, or those of one claim or Sandbox.
They outlast their sandbox, and are kept for seven days.`,
		Example: `  paddock alerts -n agent-sandbox
  paddock alerts -A -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			if everywhere {
				cluster.namespace = ""
			}
			found, err := alerts.List(cmd.Context(), kube, cluster.namespace, args...)
			if err != nil {
				return err
			}
			return show(cmd, output, found, alertTable(found, everywhere), "no alerts")
		},
	}
	output.register(cmd)
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list the alerts of every namespace")
	cmd.AddCommand(newAlertsReleaseCommand(clusterFlags))
	return cmd
}

func newAlertsReleaseCommand(clusterFlags *clusterFlags) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "release [flags] NAME",
		Short: "End a sandbox's quarantine",
		Long: `Let a quarantined claim or Sandbox run again. If its memory was kept, its processes
carry on, hostile ones too. If its lifetime has passed meanwhile, it expires instead.
This takes patch on sandboxalerts, which clients lack.`,
		Example: `  paddock alerts release -n agent-sandbox my-claim`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one claim or Sandbox, as in `paddock alerts release my-claim`")
			}
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			err = alerts.Release(cmd.Context(), kube, cluster.client, cluster.namespace, args[0], force)
			if errors.Is(err, alerts.ErrOverdue) {
				return fmt.Errorf("%w; move that time first, or add --force", err)
			} else if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is released from quarantine\n", args[0])
			return err
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "release it even if it would expire at once")
	return cmd
}

func alertTable(found []v1alpha1.SandboxAlert, withNamespaces bool) *table {
	t := newTable(withNamespaces, "AGE", "NAME", "PRIORITY", "RULE", "RESPONSE", "DETAIL")
	for _, alert := range found {
		t.add(alert.Namespace, display.Age(alert.Spec.Time.Time), alerts.SandboxName(&alert), string(alert.Spec.Priority),
			alert.Spec.Rule, alerts.Response(&alert), display.Shorten(alerts.Detail(&alert), 80))
	}
	return t
}
