package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/client"
)

type removeFlags struct {
	cluster            *clusterFlags
	ignoreMissing, all bool
	selectors          []string
}

func newRemoveCommand(clusterFlags *clusterFlags) *cobra.Command {
	flags := removeFlags{cluster: clusterFlags}
	cmd := &cobra.Command{
		Use:     "rm [flags] (NAME... | -l SELECTOR | --all)",
		Aliases: []string{"delete"},
		Short:   "Destroy sandboxes, with their files and volumes",
		Long: `Destroy sandboxes of one namespace, with their files and volumes. -l and --all take
those that ls shows for the same selector, whoever created them, and never a pool's
spares. If one cannot be removed, the others still are.`,
		Example: `  paddock rm -n agent-sandbox my-box
  paddock rm -l job=eval`,
		RunE: func(cmd *cobra.Command, names []string) error {
			switch selected := len(flags.selectors) > 0; {
			case len(names) > 0 && !selected && !flags.all:
				return flags.removeNamed(cmd, names)
			case len(names) == 0 && selected != flags.all:
				return flags.removeSelected(cmd)
			default:
				return fmt.Errorf("name the sandboxes, as in `%s my-box`, or else give either -l SELECTOR or --all", cmd.CommandPath())
			}
		},
	}
	cmd.Flags().BoolVar(&flags.ignoreMissing, "ignore-not-found", false, "take a sandbox that does not exist for removed")
	cmd.Flags().StringArrayVarP(&flags.selectors, "selector", "l", nil, "remove those whose labels match this `selector`, such as job=eval")
	cmd.Flags().BoolVar(&flags.all, "all", false, "remove every sandbox that is in use in the namespace")
	return cmd
}

func (f *removeFlags) removeSelected(cmd *cobra.Command) error {
	selector, err := joinSelectors(f.selectors)
	if err != nil {
		return err
	}
	return f.cluster.with(cmd, func(ctx context.Context, c *cluster) error {
		removed, err := c.client.ReleaseMany(ctx, client.ReleaseOptions{Namespace: c.namespace, Selector: selector, All: f.all})
		for _, info := range removed {
			fmt.Fprintf(cmd.OutOrStdout(), "%s is removed\n", info.Name)
		}
		if err == nil && len(removed) == 0 {
			notify(cmd, "namespace %s has no such sandboxes, so nothing was removed", c.namespace)
		}
		return err
	})
}

func (f *removeFlags) removeNamed(cmd *cobra.Command, names []string) error {
	kube, c, err := f.cluster.connectWithKube(cmd)
	if err != nil {
		return err
	}
	remove := func(name string) error {
		// Delete the claim directly, which also works for a claim that never got a sandbox.
		err := kube.Delete(cmd.Context(), &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name}})
		if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return err
		}
		sandbox, attachErr := c.attachQuietly(cmd.Context(), name)
		if attachErr != nil && apierrors.IsForbidden(err) {
			return err
		} else if attachErr != nil {
			return attachErr
		}
		return sandbox.Release(cmd.Context())
	}
	var failures []error
	for _, name := range names {
		if err := remove(name); err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s is removed\n", name)
		} else if !f.ignoreMissing || !apierrors.IsNotFound(err) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
