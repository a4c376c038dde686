package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
)

type listFlags struct {
	output                      outputFlag
	everywhere, onlyNames, long bool
	selectors                   []string
}

func newListCommand(clusterFlags *clusterFlags) *cobra.Command {
	var flags listFlags
	cmd := &cobra.Command{
		Use:     "ls [flags] [NAME... | SELECTOR]",
		Aliases: []string{"list", "get"},
		Short:   "List the sandboxes that are in use",
		Long: `List the sandboxes that are in use. A SELECTOR picks them by label, as for kubectl:
job=eval, job!=eval or 'job in (a,b)'. A label's key alone needs --selector, since it
looks like a name. With -l, the list has each one's creator and labels.`,
		Example: `  paddock ls -n agent-sandbox
  paddock ls -l job=eval
  paddock ls -A -o json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return clusterFlags.with(cmd, func(ctx context.Context, c *cluster) error {
				infos, err := flags.find(ctx, c, args)
				if err != nil {
					return err
				}
				for _, info := range infos {
					c.warnOnce(info.Namespace, info.Name, info.Lost)
				}
				return flags.print(cmd, infos)
			})
		},
	}
	cmd.Flags().FuncP("output", "o", "`format`: text, json or name (default text)", func(format string) error {
		if flags.output.json, flags.onlyNames = format == "json", format == "name"; !flags.output.json && !flags.onlyNames && format != "text" {
			return errors.New("use text, json or name")
		}
		return nil
	})
	cmd.Flags().BoolVarP(&flags.everywhere, "all-namespaces", "A", false, "list every namespace")
	cmd.Flags().BoolVarP(&flags.long, "long", "l", false, "show each one's creator and labels")
	cmd.Flags().StringArrayVar(&flags.selectors, "selector", nil, "list only those whose labels match this `selector`")
	return cmd
}

func (f *listFlags) find(ctx context.Context, c *cluster, args []string) ([]client.Info, error) {
	var names []string
	for _, arg := range args {
		if isSelector(arg) {
			f.selectors = append(f.selectors, arg)
		} else {
			names = append(names, arg)
		}
	}
	selector, err := joinSelectors(f.selectors)
	if err != nil {
		return nil, err
	}
	infos, err := c.client.List(ctx, client.ListOptions{Namespace: c.namespace, AllNamespaces: f.everywhere, Selector: selector})
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !slices.ContainsFunc(infos, func(info client.Info) bool { return info.Name == name }) {
			return nil, fmt.Errorf("there is no sandbox named %q here; -A looks in every namespace, and --selector finds a label; "+
				"see `paddock ls -n %s`", name, c.namespace)
		}
	}
	return slices.DeleteFunc(infos, func(info client.Info) bool { return len(names) > 0 && !slices.Contains(names, info.Name) }), nil
}

func (f *listFlags) print(cmd *cobra.Command, infos []client.Info) error {
	if f.onlyNames {
		for _, info := range infos {
			fmt.Fprintln(cmd.OutOrStdout(), info.Name)
		}
		return nil
	}
	headings := []string{"NAME", "STATE", "ISOLATION", "SOURCE", "AGE", "EXPIRES"}
	if f.long {
		headings = append(headings, "CREATOR", "LABELS")
	}
	t := newTable(f.everywhere, headings...)
	for _, info := range infos {
		cells := []string{
			info.Name, string(info.State), info.Isolation, info.Source, display.Age(info.Created), timeLeft(info.Expires),
			info.Creator, labels.Set(info.Labels).String(),
		}
		t.add(info.Namespace, cells[:len(headings)]...)
	}
	if len(f.selectors) > 0 {
		return show(cmd, f.output, infos, t, "no sandboxes have such labels; `paddock ls -l` shows them all")
	}
	return show(cmd, f.output, infos, t, "no sandboxes; `paddock create` claims one, and -n or -A looks elsewhere")
}

func timeLeft(end time.Time) string {
	if end.IsZero() {
		return ""
	}
	return "in " + duration.HumanDuration(max(time.Until(end), 0))
}
