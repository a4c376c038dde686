package benchmarks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/cluster"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/scenario"
	"github.com/paddock-sandbox/paddock/internal/bounds"
	"github.com/paddock-sandbox/paddock/internal/routerconn"
)

type runOptions struct {
	cluster  cluster.Options
	scenario scenario.Options
	names    []string
	subject  string
	runs     int
	reports  string
}

func runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run scenarios and write the reports",
		Long:  "Run scenarios and write the reports. Scenarios marked * run only when named.\n\n" + scenario.List(),
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), cmd.OutOrStdout()) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.names, "scenario", nil, "comma-separated scenarios (default: all but the opt-in ones)")
	flags.IntVar(&o.runs, "runs", 3, "how often to run each scenario")
	flags.StringVar(&o.subject, "subject", "", "name of what is measured (default: paddock if that is installed, else other)")
	flags.StringVar(&o.reports, "reports", "reports", "folder for the reports")
	flags.StringVar(&o.cluster.Kubeconfig, "kubeconfig", "", "kubeconfig file (default: as kubectl)")
	flags.StringVar(&o.cluster.Context, "context", "", "kubeconfig context (default: the current one)")
	flags.StringVar(&o.cluster.SystemNamespace, "system-namespace", routerconn.DefaultNamespace, "namespace of the controller and the router")
	flags.StringVar(&o.cluster.RouterURL, "router-url", "", "the router's address (default: a port-forward, or its Service with --direct)")
	flags.BoolVar(&o.cluster.Direct, "direct", false, "this machine reaches the cluster's pod and Service addresses, as a node does")
	flags.StringVar(&o.scenario.RuntimeClass, "runtime-class", "gvisor", "RuntimeClass of the sandboxes; empty names none")
	flags.StringVar(&o.scenario.PauseImage, "pause-image", "registry.k8s.io/pause:3.10", "image of sandboxes that run nothing")
	flags.StringVar(&o.scenario.ShellImage, "shell-image", "busybox:1.36", "image of sandboxes that run commands")
	flags.StringVar(&o.scenario.PythonImage, "python-image", "paddock.local/python:lab", "image of the wake scenario, with Python 3.8 or later")
	flags.StringVar(&o.scenario.InterpreterImage, "interpreter-image", "paddock.local/code-interpreter:lab", "image of the first-cell scenario, with ipykernel")
	flags.IntVar(&o.scenario.ScaleSize, "scale-size", 5000, "sandboxes that the scale scenario claims")
	flags.IntVar(&o.scenario.DensitySize, "density-size", 150, "sandboxes that the density scenario claims")
	flags.DurationVar(&o.scenario.ClaimTimeout, "claim-timeout", 2*time.Minute, "when a claim counts as failed")
	flags.BoolVar(&o.scenario.Floor, "floor", false, "with no controller running, mark each claim Ready from here")
	flags.BoolVar(&o.scenario.Keep, "keep", false, "leave the namespaces behind, for a cluster that is about to be deleted")
	return cmd
}

func (o *runOptions) run(ctx context.Context, out io.Writer) error {
	chosen, err := scenario.Select(o.names)
	if err := errors.Join(err, bounds.Check("--runs", o.runs, 1, 100), bounds.Check("--scale-size", o.scenario.ScaleSize, 1000, 100_000),
		bounds.Check("--density-size", o.scenario.DensitySize, 1, 10_000), bounds.Check("--claim-timeout", o.scenario.ClaimTimeout, time.Second, time.Hour)); err != nil {
		return err
	}
	target, err := cluster.Connect(ctx, o.cluster)
	if err != nil {
		return err
	}
	defer target.Close()

	whole, subject := report.New(), target.Found
	if o.subject != "" {
		subject.Name = o.subject
	}
	var failures []error
	for _, s := range chosen {
		result := o.repeat(ctx, target, s, out)
		subject.Results = append(subject.Results, result)
		if result.Error != "" {
			failures = append(failures, fmt.Errorf("%s: %s", s.Name, result.Error))
		}
	}
	whole.Subjects = []report.Subject{subject}
	return errors.Join(append(failures, write(whole, o.reports, out))...)
}

func (o *runOptions) repeat(ctx context.Context, target *cluster.Cluster, s scenario.Scenario, out io.Writer) report.Result {
	result := report.Result{Scenario: s.Name, Description: s.Description, Nodes: s.Nodes, NotRun: s.Obstacle(target, o.scenario)}
	if result.NotRun != "" {
		fmt.Fprintf(out, "%s: not run: %s\n", s.Name, result.NotRun)
		return result
	}
	for i := range o.runs {
		fmt.Fprintf(out, "%s on %s nodes, run %d of %d\n", s.Name, s.Nodes, i+1, o.runs)
		run, err := s.Run(ctx, target, o.scenario, func(note string) { fmt.Fprintln(out, "  "+note) })
		result.Add(run)
		var figures []string
		for _, figure := range run.Figures {
			figures = append(figures, figure.String())
		}
		fmt.Fprintln(out, "  "+strings.Join(figures, ", "))
		if err != nil {
			result.Error = err.Error()
			break
		}
	}
	return result
}

func write(r *report.Report, dir string, out io.Writer) error {
	r.Judge()
	if err := r.Write(dir); err != nil {
		return err
	}
	for _, target := range r.Targets {
		fmt.Fprintln(out, target)
	}
	fmt.Fprintf(out, "Reports are in %s: benchmarks.html, .md and .json\n", dir)
	return nil
}
