package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/paddock-sandbox/paddock/client"
)

func newListCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	var everywhere bool
	cmd := &cobra.Command{
		Use:     "ls [flags]",
		Aliases: []string{"list", "get"},
		Short:   "List the sandboxes that are in use",
		Example: `  paddock ls -n agent-sandbox
  paddock ls -A -o json`,
		Args: needs(0, 0, "this takes only flags", "-n agent-sandbox"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return clusterFlags.with(cmd, func(ctx context.Context, c *cluster) error {
				infos, err := c.client.List(ctx, client.ListOptions{Namespace: c.namespace, AllNamespaces: everywhere})
				if err != nil {
					return err
				}
				t := newTable(everywhere, "NAME", "STATE", "ISOLATION", "SOURCE", "AGE", "EXPIRES")
				for _, info := range infos {
					t.add(info.Namespace, info.Name, info.State, info.Isolation, info.Source, age(info.Created), timeLeft(info.Expires))
				}
				return show(cmd, output, infos, t, "no sandboxes; `paddock create` claims one, and -n or -A looks elsewhere")
			})
		},
	}
	output.register(cmd)
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list every namespace")
	return cmd
}

func timeLeft(end time.Time) string {
	if end.IsZero() {
		return ""
	}
	return "in " + duration.HumanDuration(max(time.Until(end), 0))
}
