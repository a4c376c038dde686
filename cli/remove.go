package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/extensions"
)

func newRemoveCommand(clusterFlags *clusterFlags) *cobra.Command {
	var ignoreMissing bool
	cmd := &cobra.Command{
		Use:     "rm [flags] NAME...",
		Aliases: []string{"delete"},
		Short:   "Destroy sandboxes, with their files and volumes",
		Example: `  paddock rm -n agent-sandbox my-box
  paddock rm $(paddock ls -o name)`,
		Args: needs(1, -1, "name the sandboxes", "my-box"),
		RunE: func(cmd *cobra.Command, names []string) error {
			kube, c, err := clusterFlags.administer(cmd)
			if err != nil {
				return err
			}
			remove := func(name string) error {
				// This also takes a claim that never got a sandbox.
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
				} else if !ignoreMissing || !apierrors.IsNotFound(err) {
					failures = append(failures, err)
				}
			}
			return errors.Join(failures...)
		},
	}
	cmd.Flags().BoolVar(&ignoreMissing, "ignore-not-found", false, "take a sandbox that does not exist for removed")
	return cmd
}
