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
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/runtime/flagrange"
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
	flags.StringVar(&o.subject, "subject", "", "name of what is measured (default: floor with --floor, else paddock if that is installed, else other)")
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
	flags.IntVar(&o.scenario.ScaleSize, "scale-size", 10_000, "sandboxes that the scale scenario claims")
	flags.IntVar(&o.scenario.DensitySize, "density-size", 150, "sandboxes that the density scenario claims")
	flags.IntVar(&o.scenario.FleetSize, "fleet-size", 2000, "sandboxes that the fleet scenario claims")
	flags.IntVar(&o.scenario.FleetAwake, "fleet-awake", 100, "how many of the fleet may be awake at once")
	flags.IntVar(&o.scenario.FleetRequests, "fleet-requests", 1000, "requests to random sandboxes of the fleet")
	flags.IntVar(&o.scenario.FleetWorkers, "fleet-concurrency", 4, "the fleet's claims or requests in flight at once")
	flags.IntVar(&o.scenario.Samples, "samples", 10, "samples of each kind in a run of wake or cold, and single wakes at the end of fleet")
	flags.Uint64Var(&o.scenario.Seed, "seed", 1, "seed of the arrivals in steps and of the requests in fleet")
	flags.DurationVar(&o.scenario.StreamTime, "stream-time", time.Minute, "how long the stream of the sustained scenarios lasts")
	flags.DurationVar(&o.scenario.StepTime, "step-time", time.Minute, "how long each rate of the steps scenario lasts")
	flags.DurationVar(&o.scenario.ClaimTimeout, "claim-timeout", 2*time.Minute, "when a claim counts as failed")
	flags.BoolVar(&o.scenario.Floor, "floor", false, "with no controller running, mark each claim Ready from here")
	flags.BoolVar(&o.scenario.Keep, "keep", false, "leave the namespaces behind, for a cluster that is about to be deleted")
	return cmd
}

func (o *runOptions) run(ctx context.Context, out io.Writer) error {
	chosen, err := scenario.Select(o.names)
	if err := errors.Join(err, o.checkBounds()); err != nil {
		return err
	}
	target, err := cluster.Connect(ctx, o.cluster)
	if err != nil {
		return err
	}
	defer target.Close()

	whole := report.New()
	whole.Subjects = []report.Subject{target.Found}
	subject := &whole.Subjects[0]
	if o.subject != "" {
		subject.Name = o.subject
	} else if o.scenario.Floor {
		subject.Name = report.Floor
	}
	var failures []error
	for i, s := range chosen {
		subject.Results = append(subject.Results, report.Result{Scenario: s.Name, Description: s.Description, Nodes: s.Nodes})
		if err := o.repeat(ctx, target, s, whole, &subject.Results[i], out); err != nil {
			subject.Results[i].Error = err.Error()
			failures = append(failures, fmt.Errorf("%s: %w", s.Name, err))
		}
	}
	return errors.Join(append(failures, write(whole, o.reports, out))...)
}

func (o *runOptions) checkBounds() error {
	s := o.scenario
	return errors.Join(
		flagrange.Check("--runs", o.runs, 1, 100),
		flagrange.Check("--scale-size", s.ScaleSize, 1000, 100_000),
		flagrange.Check("--density-size", s.DensitySize, 1, 10_000),
		flagrange.Check("--fleet-size", s.FleetSize, 1, 100_000),
		flagrange.Check("--fleet-awake", s.FleetAwake, 1, 10_000),
		flagrange.Check("--fleet-requests", s.FleetRequests, 1, 1_000_000),
		flagrange.Check("--fleet-concurrency", s.FleetWorkers, 1, 1000),
		flagrange.Check("--samples", s.Samples, 1, 1000),
		flagrange.Check("--stream-time", s.StreamTime, 3*time.Second, time.Hour),
		flagrange.Check("--step-time", s.StepTime, 25*time.Second, time.Hour),
		flagrange.Check("--claim-timeout", s.ClaimTimeout, time.Second, time.Hour))
}

// repeat runs a scenario --runs times and records it in result, which is a part of whole. It writes the reports after
// each run, so that no results are lost if a second Ctrl-C kills the process during the clean-up.
func (o *runOptions) repeat(ctx context.Context, target *cluster.Cluster, s scenario.Scenario, whole *report.Report, result *report.Result, out io.Writer) error {
	if result.NotRun = s.Obstacle(target, o.scenario); result.NotRun != "" {
		fmt.Fprintf(out, "%s: not run: %s\n", s.Name, result.NotRun)
		return nil
	}
	note := func(text string) { fmt.Fprintln(out, "  "+text) }
	record := func(run report.Run, err error) {
		result.Add(run)
		if err != nil {
			result.Error = err.Error()
		}
		var figures []string
		for _, figure := range run.Figures {
			figures = append(figures, figure.String())
		}
		note(strings.Join(figures, ", "))
		if err := write(whole, o.reports, io.Discard); err != nil {
			note(err.Error())
		}
	}
	for i := range o.runs {
		fmt.Fprintf(out, "%s on %s nodes, run %d of %d\n", s.Name, s.Nodes, i+1, o.runs)
		if err := s.Run(ctx, target, o.scenario, note, record); err != nil {
			return err
		}
	}
	return nil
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
