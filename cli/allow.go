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
	var sandbox string
	cmd := &cobra.Command{
		Use:   "allow [flags] DOMAIN...",
		Short: "Let sandboxes reach a domain or a Service",
		Long: `Add domains to a SandboxPolicy, and wait until they are in force. This opens them
to every sandbox under that policy, running ones too, and takes the right to write
policies. A Service's name, NAME.NAMESPACE.svc with or without the cluster's domain,
goes under the policy's services. To take one back, use kubectl edit sandboxpolicy.

With --on-request, the policy only offers the domains. A sandbox's owner can then
open them for that sandbox alone, with --sandbox or with create --allow.`,
		Example: `  paddock allow -n agent-sandbox example.org files.example.org
  paddock allow -n agent-sandbox '*.example.com' --port 8443
  paddock allow -n agent-sandbox git.tools.svc.cluster.local
  paddock allow -n agent-sandbox --on-request api.example.com
  paddock allow -n agent-sandbox --sandbox my-box api.example.com`,
		Args: needs(1, -1, "name a domain", "example.org"),
		RunE: func(cmd *cobra.Command, domains []string) error {
			result := allowedJSON{Domains: domains}
			err := flags.await(cmd, "the change to be applied", func(ctx context.Context, s step) error {
				result.Namespace, opts.Namespace = s.namespace, s.namespace
				if cmd.Flags().Changed("sandbox") {
					result.Sandbox = sandbox
					return allowForSandbox(ctx, s, sandbox, domains)
				}
				result.Policy, result.OnRequest = opts.Policy, opts.OnRequest
				for _, opts.Domain = range domains {
					if err := s.client.Allow(ctx, opts); err != nil {
						return err
					}
				}
				return nil
			})
			if err != nil {
				return err
			}
			if flags.output.json {
				return printJSON(cmd.OutOrStdout(), result)
			}
			for _, domain := range domains {
				fmt.Fprintln(cmd.OutOrStdout(), domain, result.outcome())
			}
			return nil
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&opts.Policy, "policy", v1alpha1.DefaultPolicy, "the SandboxPolicy to add to")
	cmd.Flags().IntSliceVar(&opts.Ports, "port", nil, "`ports` to open (default 80,443, or all of a Service's)")
	cmd.Flags().BoolVar(&opts.OnRequest, "on-request", false, "only offer the domains, for sandboxes to ask for")
	cmd.Flags().StringVar(&sandbox, "sandbox", "", "open the domains for this sandbox alone, on the ports that its policy offers")
	for _, policyFlag := range []string{"policy", "port", "on-request"} {
		cmd.MarkFlagsMutuallyExclusive("sandbox", policyFlag)
	}
	return cmd
}

func allowForSandbox(ctx context.Context, s step, name string, domains []string) error {
	sandbox, err := s.client.Attach(ctx, client.AttachOptions{Namespace: s.namespace, Name: name})
	if err != nil {
		return err
	}
	return sandbox.Allow(ctx, domains...)
}

type allowedJSON struct {
	Namespace string   `json:"namespace"`
	Policy    string   `json:"policy,omitempty"`
	Sandbox   string   `json:"sandbox,omitempty"`
	OnRequest bool     `json:"onRequest,omitempty"`
	Domains   []string `json:"domains"`
}

func (a allowedJSON) outcome() string {
	switch {
	case a.Sandbox != "":
		return fmt.Sprintf("is allowed for sandbox %s/%s", a.Namespace, a.Sandbox)
	case a.OnRequest:
		return fmt.Sprintf("is offered to the sandboxes under SandboxPolicy %s/%s", a.Namespace, a.Policy)
	default:
		return fmt.Sprintf("is allowed for the sandboxes under SandboxPolicy %s/%s", a.Namespace, a.Policy)
	}
}
