package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/paddock-sandbox/paddock/client"
)

func newListCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	var everywhere, onlyNames bool
	cmd := &cobra.Command{
		Use:     "ls [flags] [NAME...]",
		Aliases: []string{"list", "get"},
		Short:   "List the sandboxes that are in use",
		Example: `  paddock ls -n agent-sandbox
  paddock ls -A -o json`,
		RunE: func(cmd *cobra.Command, names []string) error {
			return clusterFlags.with(cmd, func(ctx context.Context, c *cluster) error {
				infos, err := c.client.List(ctx, client.ListOptions{Namespace: c.namespace, AllNamespaces: everywhere})
				if err != nil {
					return err
				}
				for _, name := range names {
					if !slices.ContainsFunc(infos, func(info client.Info) bool { return info.Name == name }) {
						return fmt.Errorf("there is no sandbox named %q here; -A looks in every namespace", name)
					}
				}
				infos = slices.DeleteFunc(infos, func(info client.Info) bool { return len(names) > 0 && !slices.Contains(names, info.Name) })
				for _, info := range infos {
					c.warnOnce(info.Namespace, info.Name, info.Lost)
				}
				if onlyNames {
					for _, info := range infos {
						fmt.Fprintln(cmd.OutOrStdout(), info.Name)
					}
					return nil
				}
				t := newTable(everywhere, "NAME", "STATE", "ISOLATION", "SOURCE", "AGE", "EXPIRES")
				for _, info := range infos {
					t.add(info.Namespace, info.Name, string(info.State), info.Isolation, info.Source, age(info.Created), timeLeft(info.Expires))
				}
				return show(cmd, output, infos, t, "no sandboxes; `paddock create` claims one, and -n or -A looks elsewhere")
			})
		},
	}
	cmd.Flags().FuncP("output", "o", "`format`: text, json or name (default text)", func(format string) error {
		if output.json, onlyNames = format == "json", format == "name"; !output.json && !onlyNames && format != "text" {
			return errors.New("use text, json or name")
		}
		return nil
	})
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list every namespace")
	return cmd
}

func timeLeft(end time.Time) string {
	if end.IsZero() {
		return ""
	}
	return "in " + duration.HumanDuration(max(time.Until(end), 0))
}
