package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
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
			kube, cluster, err := clusterFlags.administer(cmd)
			if err != nil {
				return err
			}
			if everywhere {
				cluster.namespace = ""
			}
			alerts, err := listAlerts(cmd.Context(), kube, cluster.namespace, args...)
			if err != nil {
				return err
			}
			return show(cmd, output, alerts, alertTable(alerts, everywhere), "no alerts")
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
			kube, cluster, err := clusterFlags.administer(cmd)
			if err != nil {
				return err
			}
			alerts, err := listAlerts(cmd.Context(), kube, cluster.namespace, args[0])
			if err != nil {
				return err
			}
			if alerts = slices.DeleteFunc(alerts, func(a v1alpha1.SandboxAlert) bool { return !a.Quarantines() }); len(alerts) == 0 {
				return fmt.Errorf("no alert holds %s in quarantine; see `paddock alerts -n %s`", args[0], cluster.namespace)
			}
			if !force {
				if err := cluster.refuseIfOverdue(cmd.Context(), alerts[0].Spec.SandboxName); err != nil {
					return err
				}
			}
			for i := range alerts {
				if err := kube.Patch(cmd.Context(), &alerts[i], kubeclient.RawPatch(types.MergePatchType, []byte(`{"released":true}`))); apierrors.IsForbidden(err) {
					return fmt.Errorf("only an operator can end a quarantine: %w", err)
				} else if kubeclient.IgnoreNotFound(err) != nil {
					return err
				}
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is released from quarantine\n", args[0])
			return err
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "release it even if it would expire at once")
	return cmd
}

func (c *cluster) refuseIfOverdue(ctx context.Context, sandbox string) error {
	infos, err := c.client.List(ctx, client.ListOptions{Namespace: c.namespace})
	for _, info := range infos {
		if info.Sandbox == sandbox && !info.Expires.IsZero() && time.Until(info.Expires) <= 0 {
			return fmt.Errorf("the shutdownTime of %s has passed, so a release would destroy it and its files; move that time first, or add --force", info.Name)
		}
	}
	return err
}

// listAlerts returns, oldest first, the alerts of the named claims or Sandboxes, or with no names all.
func listAlerts(ctx context.Context, kube kubeclient.Reader, namespace string, names ...string) ([]v1alpha1.SandboxAlert, error) {
	var list v1alpha1.SandboxAlertList
	if err := kube.List(ctx, &list, kubeclient.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("list the alerts: %w", err)
	}
	alerts := []v1alpha1.SandboxAlert{}
	for _, alert := range list.Items {
		if len(names) == 0 || slices.Contains(names, alert.Spec.SandboxName) || slices.Contains(names, alert.Status.ClaimName) {
			alerts = append(alerts, alert)
		}
	}
	slices.SortFunc(alerts, func(a, b v1alpha1.SandboxAlert) int { return a.Spec.Time.Compare(b.Spec.Time.Time) })
	return alerts, nil
}

func alertTable(alerts []v1alpha1.SandboxAlert, withNamespaces bool) *table {
	t := newTable(withNamespaces, "AGE", "NAME", "PRIORITY", "RULE", "RESPONSE", "DETAIL")
	for _, alert := range alerts {
		spec, response := alert.Spec, cmp.Or(string(alert.Status.Response), "Pending")
		if alert.Released {
			response = "Released"
		}
		detail := cmp.Or(spec.Fields["fd.name"], spec.Fields["fd.sip"], spec.Fields["syscall.name"], spec.Fields["proc.cmdline"])
		t.add(alert.Namespace, age(spec.Time.Time), cmp.Or(alert.Status.ClaimName, spec.SandboxName), string(spec.Priority), spec.Rule, response, shorten(detail, 80))
	}
	return t
}
