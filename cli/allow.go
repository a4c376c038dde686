package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
)

func newAllowCommand(clusterFlags *clusterFlags) *cobra.Command {
	flags := stepFlags{cluster: clusterFlags}
	var opts client.AllowOptions
	cmd := &cobra.Command{
		Use:   "allow [flags] DOMAIN...",
		Short: "Let sandboxes reach a domain or a Service",
		Long: `Add domains to a SandboxPolicy, and wait until they are in force. This opens them
to every sandbox under that policy, running ones too, and takes the right to write
policies. A Service's name, NAME.NAMESPACE.svc with or without the cluster's domain,
goes under the policy's services. To take one back, use kubectl edit sandboxpolicy.`,
		Example: `  paddock allow -n agent-sandbox example.org files.example.org
  paddock allow -n agent-sandbox '*.example.com' --port 8443
  paddock allow -n agent-sandbox git.tools.svc.cluster.local`,
		Args: needs(1, -1, "name a domain", "example.org"),
		RunE: func(cmd *cobra.Command, domains []string) error {
			err := flags.await(cmd, "the policy to be applied", func(ctx context.Context, s step) error {
				opts.Namespace = s.namespace
				for _, opts.Domain = range domains {
					if err := s.client.Allow(ctx, opts); err != nil {
						return err
					}
					if !flags.output.json {
						fmt.Fprintf(cmd.OutOrStdout(), "%s is allowed for the sandboxes under SandboxPolicy %s/%s\n", opts.Domain, opts.Namespace, opts.Policy)
					}
				}
				return nil
			})
			if err != nil || !flags.output.json {
				return err
			}
			return printJSON(cmd.OutOrStdout(), allowedJSON{opts.Namespace, opts.Policy, domains})
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&opts.Policy, "policy", v1alpha1.DefaultPolicy, "the SandboxPolicy to add to")
	cmd.Flags().IntSliceVar(&opts.Ports, "port", nil, "`ports` to open (default 80,443, or all of a Service's)")
	return cmd
}

type allowedJSON struct {
	Namespace string   `json:"namespace"`
	Policy    string   `json:"policy"`
	Domains   []string `json:"domains"`
}
