package report

import (
	"fmt"
	"slices"
	"strings"
)

// Target is one of Paddock's performance goals, with the measured value and whether the goal was met.
type Target struct {
	Scenario string   `json:"scenario"`
	Nodes    NodeKind `json:"nodes"`
	Goal     string   `json:"goal"`
	// Value is the measured median, or its ratio to the reference if the goal is relative.
	Value float64 `json:"value"`
	Met   bool    `json:"met"`
}

func (t Target) String() string {
	verdict := "MISSED"
	if t.Met {
		verdict = "met"
	}
	return fmt.Sprintf("%-6s %s (%s nodes), %s. Measured: %s", verdict, t.Scenario, t.Nodes, t.Goal, number(t.Value))
}

type goal struct {
	scenario string
	Quantity
	limit float64
	// against makes the limit a ratio to the best of these subjects.
	against []string
	// againstSmallest makes the limit a ratio to Paddock's own figure at the smallest size that was measured.
	againstSmallest bool
}

// WarmEnough is the percentage of claims that must get a Ready spare in the steps scenario.
const WarmEnough = 95

var goals = []goal{
	{scenario: "claims-real", Quantity: P50, limit: 0.75, against: []string{Tuned}},
	{scenario: "claims-steady", Quantity: P50, limit: 0.6, against: []string{Tuned}},
	{scenario: "claims-fast", Quantity: P99, limit: 0.2, against: []string{Tuned}},
	{scenario: "claims-burst", Quantity: Throughput, limit: 3, against: []string{Tuned}},
	{scenario: "claims-steady", Quantity: P50, limit: 1.7, against: []string{Floor}},
	{scenario: "claims-fast", Quantity: P99, limit: 4, against: []string{Floor}},
	{scenario: "claims-burst", Quantity: Throughput, limit: 0.7, against: []string{Floor}},
	{scenario: "claims-fast", Quantity: Writes, limit: 8},
	{scenario: "claims-fast", Quantity: Fill, limit: 0.75, against: []string{Upstream, Tuned}},
	{scenario: "sustained", Quantity: ServedWarm, limit: 99},
	{scenario: "sustained", Quantity: Depth, limit: 1},
	{scenario: "e2b-create", Quantity: KeyRatio, limit: 1.3},
	{scenario: "neighbour", Quantity: RefillAdded, limit: 1},
	{scenario: "cold", Quantity: GuestRatio, limit: 1.3},
	{scenario: "wake", Quantity: WakeRatio, limit: 2},
	{scenario: "wake", Quantity: WakeP99Ratio, limit: 4},
	{scenario: "steps", Quantity: ServedReady, limit: WarmEnough},
	{scenario: "steps", Quantity: IdleRatio, limit: 0.5},
	{scenario: "fleet", Quantity: FailedRequests, limit: 0},
	{scenario: "fleet", Quantity: AwakeRatio, limit: 1},
	{scenario: "first-cell", Quantity: WarmCellRatio, limit: 0.25},
	{scenario: "density", Quantity: P99, limit: 1000},
	{scenario: "scale", Quantity: P99, limit: 500},
	{scenario: "scale", Quantity: P99, limit: 2, againstSmallest: true},
	{scenario: "scale", Quantity: Controller, limit: 450},
	{scenario: "scale", Quantity: Router, limit: 150},
	{scenario: "scale", Quantity: Takeover, limit: 30},
}

// Judge fills in Targets for each goal that the report has the figures for. A scenario meets none of its goals if it
// was cut short, or if any claim or request in it failed, for Paddock or for a subject that it is compared with.
func (r *Report) Judge() {
	r.Targets = []Target{}
	for _, g := range goals {
		result := r.subject(Paddock).result(g.scenario)
		curve := result.curve(g.Name)
		if len(curve) == 0 {
			continue
		}
		last := curve[len(curve)-1]
		reference, of := r.reference(g, curve[0])
		if reference <= 0 {
			continue
		}
		value := last.Median / reference
		bound, met := "at most", value <= g.limit
		if g.HigherIsBetter {
			bound, met = "at least", value >= g.limit
		}
		r.Targets = append(r.Targets, Target{
			Scenario: g.scenario, Nodes: result.Nodes, Value: value, Met: met && r.isClean(g),
			Goal: fmt.Sprintf("%s: %s %s %s", last.Title(), bound, number(g.limit), of),
		})
	}
}

// isClean reports whether every result behind a goal finished with no failure. A failed claim counts as the whole
// timeout, so one in a reference would flatter Paddock.
func (r *Report) isClean(g goal) bool {
	return !slices.ContainsFunc(append([]string{Paddock}, g.against...), func(name string) bool {
		result := r.subject(name).result(g.scenario)
		return result.Error != "" || result.hasFailures()
	})
}

// Missed reports whether Paddock misses a target, or has a scenario that was cut short, perhaps before it gave a figure.
func (r *Report) Missed() bool {
	paddock := r.subject(Paddock)
	return slices.ContainsFunc(r.Targets, func(t Target) bool { return !t.Met }) ||
		paddock != nil && slices.ContainsFunc(paddock.Results, func(result Result) bool { return result.Error != "" })
}

func (r *Result) hasFailures() bool {
	return slices.ContainsFunc(r.Metrics, func(m Metric) bool { return m.countsFailures() && slices.Max(m.Runs) > 0 })
}

func (q Quantity) countsFailures() bool {
	return q.Name == Failed.Name || q.Name == FailedRequests.Name
}

// reference returns the value that a goal's figure is divided by, and a description of it for the report. The value is
// zero if a subject to compare with was not measured.
func (r *Report) reference(g goal, smallest Metric) (float64, string) {
	if g.againstSmallest {
		return smallest.Median, "× " + smallest.Title()
	}
	if len(g.against) == 0 {
		return 1, g.Unit
	}
	var medians []float64
	for _, name := range g.against {
		metric := r.subject(name).result(g.scenario).metric(g.Name, 0)
		if metric == nil {
			return 0, ""
		}
		medians = append(medians, metric.Median)
	}
	of := "× " + g.against[0]
	if len(g.against) > 1 {
		of = "× the better of " + strings.Join(g.against, " and ")
	}
	if g.HigherIsBetter {
		return slices.Max(medians), of
	}
	return slices.Min(medians), of
}

// curve returns a quantity at each size it was measured at, smallest first.
func (r *Result) curve(name string) []Metric {
	if r == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Metrics), func(m Metric) bool { return m.Name != name })
}
