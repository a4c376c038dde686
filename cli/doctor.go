package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/internal/admin/doctor"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/kube/nodepick"
	"github.com/paddock-sandbox/paddock/internal/runtime/flagrange"
)

func newDoctorCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	var options doctor.Options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and say how to mend what is wrong",
		Long: `Check the installation, and say how to mend what is wrong.

It needs an administrator's rights. It makes a namespace, claims a sandbox there
on each node, looks at those from inside, and deletes the namespace.

The exit code is 1 if a check failed, and 125 if paddock could not run them.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Timeout <= 0 {
				return errors.New("--timeout must be positive, such as 5m")
			}
			if err := flagrange.Check("--max-nodes", options.MaxNodes, 1, 5000); err != nil {
				return err
			}
			kube, cluster, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			defer cluster.client.Close()
			options.Kube, options.Config, options.SDK = kube, cluster.config, cluster.client
			options.Router = routerconn.Options{URL: clusterFlags.routerURL, Namespace: clusterFlags.routerNamespace}
			if !output.json {
				options.Found = func(finding doctor.Finding) { printFinding(cmd, finding) }
			}
			report, err := doctor.Examine(cmd.Context(), options)
			if cmd.Context().Err() != nil {
				return context.Cause(cmd.Context())
			}
			if err == nil && output.json {
				err = printJSON(cmd.OutOrStdout(), report)
			}
			if err == nil && !report.Healthy {
				err = &exitError{code: 1, message: "some checks failed"}
			}
			return err
		},
	}
	output.register(cmd)
	cmd.Flags().BoolVar(&options.NoProbe, "no-probe", false, "create nothing, and so skip the checks from inside a sandbox")
	cmd.Flags().IntVar(&options.MaxNodes, "max-nodes", nodepick.DefaultLimit, "most nodes to try; beyond that it takes a sample of each kind")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 3*time.Minute, "limit for each sandbox to start and be looked at")
	return cmd
}

func printFinding(cmd *cobra.Command, finding doctor.Finding) {
	fmt.Fprintf(cmd.OutOrStdout(), "%-8s %-11s %s\n", finding.Status, finding.Check, oneLine(finding.Message))
	if finding.Fix != "" {
		fmt.Fprintf(cmd.OutOrStdout(), "%20s %s\n", "Fix:", oneLine(finding.Fix))
	}
}
