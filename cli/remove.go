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
	return &cobra.Command{
		Use:     "rm [flags] NAME...",
		Aliases: []string{"delete"},
		Short:   "Destroy sandboxes, with their files and volumes",
		Example: `  paddock rm -n agent-sandbox my-box`,
		Args:    needs(1, -1, "name the sandboxes", "my-box"),
		RunE: func(cmd *cobra.Command, names []string) error {
			kube, c, err := clusterFlags.administer(cmd)
			if err != nil {
				return err
			}
			remove := func(name string) error {
				// This also takes a claim that never got a sandbox.
				err := kube.Delete(cmd.Context(), &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name}})
				if !apierrors.IsNotFound(err) {
					return err
				}
				sandbox, err := c.attach(cmd.Context(), name)
				if err != nil {
					return err
				}
				return sandbox.Release(cmd.Context())
			}
			var failures []error
			for _, name := range names {
				if err := remove(name); err != nil {
					failures = append(failures, err)
				} else {
					fmt.Fprintf(cmd.OutOrStdout(), "%s is removed\n", name)
				}
			}
			return errors.Join(failures...)
		},
	}
}
