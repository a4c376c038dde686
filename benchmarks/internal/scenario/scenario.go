// Package scenario holds the workloads. Each run has a namespace of its own.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/cluster"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

// Options are the settings that scenarios share.
type Options struct {
	RuntimeClass                string
	PauseImage, ShellImage      string
	PythonImage                 string
	InterpreterImage            string
	ScaleSize, DensitySize      int
	FleetSize, FleetAwake       int
	FleetRequests, FleetWorkers int
	Samples                     int
	Seed                        uint64
	StreamTime, StepTime        time.Duration
	ClaimTimeout                time.Duration
	Floor, Keep                 bool
}

// Scenario is one workload.
type Scenario struct {
	Name, Description string
	Nodes             report.NodeKind

	optIn bool
	// hasFloor means that the scenario can run with --floor, where there is no controller.
	hasFloor bool
	// needsPaddock means that the scenario uses Paddock's guest, router or metrics. needsDirect means that it connects
	// to pod addresses.
	needsPaddock, needsDirect bool
	needsMemorySleep          bool
	// keepsPartial means that the scenario's figures are still valid after Ctrl-C, because they leave out the calls
	// that were interrupted.
	keepsPartial bool
	measure      func(context.Context, *stage) (report.Run, error)
}

var all = []Scenario{
	{Name: "claims-real", Description: "30 warm claims at 1 a second, until each is Ready", Nodes: report.Real, measure: warmClaims(30, time.Second)},
	{Name: "claims-steady", Description: "60 warm claims at 4 a second", Nodes: report.Simulated, hasFloor: true, measure: warmClaims(60, time.Second/4)},
	{Name: "claims-fast", Description: "300 warm claims at 20 a second", Nodes: report.Simulated, hasFloor: true, measure: warmClaimsAndRefill(300, time.Second/20)},
	{Name: "claims-burst", Description: "300 warm claims at once", Nodes: report.Simulated, hasFloor: true, measure: warmClaims(300, 0)},
	{Name: "sustained", Description: "A stream of claims on a pool of 100, each released after a second, at 0.8 of the rate at which bare pods come and go", Nodes: report.Simulated, measure: sustained(0.8)},
	{Name: "sustained-slow", Description: "The same at 0.4 of that rate, for clusters that 0.8 overloads", Nodes: report.Simulated, optIn: true, measure: sustained(0.4)},
	{Name: "neighbour", Description: "A pool's refill after one claim, alone and while another namespace makes 300 warm claims at once", Nodes: report.Simulated, measure: neighbour},
	{Name: "cold", Description: "Claims on an empty pool until each is Ready, in turn without the guest and with it", Nodes: report.Real, measure: cold},
	{Name: "starter", Description: "A claim, a command and a release, six times in a row, on a pool of 2 that may grow to 8", Nodes: report.Real, needsPaddock: true, measure: starter},
	{Name: "first-output", Description: "20 warm claims, 2 s apart, until a command's first output", Nodes: report.Real, needsPaddock: true, measure: firstOutput},
	{Name: "e2b-create", Description: "20 creates by API key with a variable and a domain, in turn with 20 plain claims by the Go SDK, until a command's first output", Nodes: report.Real, needsPaddock: true, measure: e2bCreate},
	{Name: "router", Description: "Requests and a download, through the router and straight to the pod", Nodes: report.Real, needsPaddock: true, needsDirect: true, measure: router},
	{Name: "wake", Description: "Wakes and forks of a Python process of 256 MiB until a command's first output, against a restore by plain runsc", Nodes: report.Real, needsPaddock: true, needsMemorySleep: true, measure: wake},
	{Name: "first-cell", Description: "5 cold and 5 warm creates through E2B's API, until a first cell of Python has its result", Nodes: report.Real, optIn: true, needsPaddock: true, measure: firstCell},
	{Name: "density", Description: "A whole large pool claimed at 2 a second, until a command's first output", Nodes: report.Real, optIn: true, needsPaddock: true, measure: density},
	{Name: "steps", Description: "Claims at 0.1, 0.5 and 0.1 a second, on a pool that sizes itself and on fixed pools of rising size", Nodes: report.Real, optIn: true, needsPaddock: true, measure: steps},
	{Name: "fleet", Description: "Many more sandboxes than may be awake, each with its own process and file; then requests to random ones", Nodes: report.Real, optIn: true, needsPaddock: true, needsMemorySleep: true, keepsPartial: true, measure: fleet},
	{Name: "scale", Description: "200 warm claims at 5 a second among more and more claimed sandboxes; then the controller's leader is made to lose its lease", Nodes: report.Simulated, optIn: true, needsPaddock: true, measure: scale},
}

// Select returns the named scenarios, or the default ones.
func Select(names []string) ([]Scenario, error) {
	for _, name := range names {
		if !slices.ContainsFunc(all, func(s Scenario) bool { return s.Name == name }) {
			return nil, fmt.Errorf("there is no scenario %q; choose from:\n%s", name, List())
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(s Scenario) bool {
		return !slices.Contains(names, s.Name) && (len(names) > 0 || s.optIn)
	}), nil
}

// List describes every scenario.
func List() string {
	var lines []string
	for _, s := range all {
		if s.optIn {
			s.Name += "*"
		}
		lines = append(lines, fmt.Sprintf("  %-14s %-10s %s", s.Name, s.Nodes, s.Description))
	}
	return strings.Join(lines, "\n")
}

// Obstacle says why the scenario can't run on a cluster, or returns "".
func (s Scenario) Obstacle(target *cluster.Cluster, options Options) string {
	switch {
	case options.Floor && !s.hasFloor:
		return "it needs a controller"
	case !options.Floor && !target.HasNodes(s.Nodes):
		return "the cluster has no " + string(s.Nodes) + " nodes"
	case s.needsPaddock && target.SDK == nil:
		return "it needs Paddock"
	case s.needsDirect && !target.Direct:
		return "it needs --direct, from a machine that reaches pod addresses"
	case s.needsMemorySleep:
		return target.LacksMemorySleep(options.RuntimeClass)
	default:
		return ""
	}
}

// Run runs the scenario once and cleans up. It calls record with whatever figures it has, even after an error. It does
// so before the clean-up, because that can take minutes and may be interrupted.
func (s Scenario) Run(ctx context.Context, target *cluster.Cluster, options Options, note func(string), record func(report.Run, error)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	st := &stage{Cluster: target, options: options, nodes: s.Nodes, note: note}
	var run report.Run
	err := st.open(ctx)
	if err == nil {
		run, err = s.measure(ctx, st)
	}
	if ctx.Err() != nil {
		err = ctx.Err()
		if !s.keepsPartial {
			run = report.Run{} // Discard the figures, which would count the interrupted claims as failures.
		}
	}
	cancel()
	record(run, err)
	return errors.Join(err, st.close(context.WithoutCancel(ctx)))
}
