package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/client"
)

// completionTimeout keeps an unreachable cluster from hanging the shell.
const completionTimeout = 3 * time.Second

// addCompletions sets up shell completion for namespaces, pools, output formats and sandbox names. A command completes
// sandbox names if its usage line has NAME in it.
func (f *clusterFlags) addCompletions(root *cobra.Command) {
	// Registration fails only if the command has no such flag, so its errors are ignored.
	_ = root.RegisterFlagCompletionFunc("namespace", f.completeFrom(func(ctx context.Context, c *cluster) ([]string, error) {
		return c.names(ctx, corev1.SchemeGroupVersion.WithResource("namespaces"), "")
	}))
	sandboxes := f.completeFrom(func(ctx context.Context, c *cluster) (names []string, err error) {
		infos, err := c.client.List(ctx, client.ListOptions{Namespace: c.namespace})
		for _, info := range infos {
			names = append(names, info.Name+"\t"+string(info.State))
		}
		return names, err
	})
	for _, cmd := range root.Commands() {
		_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
		_ = cmd.RegisterFlagCompletionFunc("pool", f.completeFrom(func(ctx context.Context, c *cluster) ([]string, error) {
			return c.names(ctx, poolResource, c.namespace)
		}))
		if !strings.Contains(cmd.Use, "NAME") || cmd.Name() == "create" || cmd.Name() == "cp" {
			continue
		}
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 && !strings.Contains(cmd.Use, "NAME...") {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return sandboxes(cmd, args, typed)
		}
	}
}

func (f *clusterFlags) completeFrom(list func(context.Context, *cluster) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		if c, err := f.connect(cmd); err == nil {
			names, _ = list(ctx, c)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
	}
}
