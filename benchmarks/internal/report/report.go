// Package report holds benchmark results, judges them and writes them for people and programs.
package report

import (
	"fmt"
	"slices"
	"time"
)

// SchemaVersion changes when a field of the JSON report is removed or changes meaning.
const SchemaVersion = 1

// These are the names of the subjects, the installations being measured, that targets refer to. Floor is the API server
// with no controller. Upstream and Tuned are agent-sandbox with its default flags and with tuned ones.
const (
	Paddock  = "paddock"
	Floor    = "floor"
	Upstream = "upstream"
	Tuned    = "upstream-tuned"
)

// NodeKind says whether pods really run.
type NodeKind string

// A simulated node is a kwok node: its pods exist only in the API.
const (
	Real      NodeKind = "real"
	Simulated NodeKind = "simulated"
)

// Report is what was measured from one machine.
type Report struct {
	SchemaVersion int       `json:"schemaVersion"`
	Started       time.Time `json:"started"`
	Machine       Machine   `json:"machine"`
	Subjects      []Subject `json:"subjects"`
	Targets       []Target  `json:"targets"`
}

// Subject is one installation and its results.
type Subject struct {
	Name       string      `json:"name"`
	Kubernetes string      `json:"kubernetes"`
	Components []Component `json:"components"`
	Nodes      []Nodes     `json:"nodes"`
	Results    []Result    `json:"results"`
}

// Component is a Deployment of the installation.
type Component struct {
	Name  string   `json:"name"`
	Image string   `json:"image"`
	Args  []string `json:"args,omitempty"`
}

// Nodes is a group of nodes with the same size and software.
type Nodes struct {
	Kind             NodeKind `json:"kind"`
	Count            int      `json:"count"`
	Cores            int64    `json:"cores"`
	MemoryMiB        int64    `json:"memoryMiB"`
	Kubelet          string   `json:"kubelet"`
	ContainerRuntime string   `json:"containerRuntime"`
}

// Result is every run of one scenario.
type Result struct {
	Scenario    string   `json:"scenario"`
	Description string   `json:"description"`
	Nodes       NodeKind `json:"nodes"`
	NotRun      string   `json:"notRun,omitempty"`
	// Error is what cut the last run short.
	Error   string   `json:"error,omitempty"`
	Metrics []Metric `json:"metrics"`
	// Latencies are the samples of all runs, in milliseconds.
	Latencies []float64 `json:"latencies,omitempty"`
	// Series are those of the last run that had any.
	Series []Series `json:"series,omitempty"`
}

// Series is a count of sandboxes over time.
type Series struct {
	Name string `json:"name"`
	// Points are pairs of the seconds since the load began and the count.
	Points [][2]float64 `json:"points"`
}

// Quantity is the name and unit of something that is measured.
type Quantity struct {
	Name           string `json:"name"`
	Unit           string `json:"unit"`
	HigherIsBetter bool   `json:"higherIsBetter,omitempty"`
	// At is how many sandboxes were claimed, for a point on a scale curve.
	At int `json:"at,omitempty"`
}

// Metric is one quantity over several runs.
type Metric struct {
	Quantity
	Runs   []float64 `json:"runs"`
	Median float64   `json:"median"`
}

// Figure is one quantity in one run.
type Figure struct {
	Quantity
	Value float64
}

// Run is one run of a scenario.
type Run struct {
	Figures   []Figure
	Latencies []float64
	Series    []Series
}

// New starts a report on this machine.
func New() *Report {
	return &Report{SchemaVersion: SchemaVersion, Started: time.Now().UTC(), Machine: thisMachine()}
}

// Add adds one run's figures to the result and updates the medians.
func (r *Result) Add(run Run) {
	r.Latencies = append(r.Latencies, run.Latencies...)
	if len(run.Series) > 0 {
		r.Series = run.Series
	}
	for _, figure := range run.Figures {
		if r.metric(figure.Name, figure.At) == nil {
			r.Metrics = append(r.Metrics, Metric{Quantity: figure.Quantity})
		}
		metric := r.metric(figure.Name, figure.At)
		metric.Runs = append(metric.Runs, figure.Value)
		metric.Median = median(metric.Runs)
	}
}

// Merge adds another report's results.
func (r *Report) Merge(other *Report) error {
	if other.Machine != r.Machine {
		return fmt.Errorf("it is from %s, and the first report from %s; ratios mean something only on one machine", other.Machine, r.Machine)
	}
	for _, subject := range other.Subjects {
		known := r.subject(subject.Name)
		if known == nil {
			r.Subjects = append(r.Subjects, subject)
			continue
		}
		for _, result := range subject.Results {
			switch earlier := known.result(result.Scenario); {
			case earlier == nil:
				known.Results = append(known.Results, result)
			case earlier.NotRun != "":
				*earlier = result
			case result.NotRun == "":
				return fmt.Errorf("%s has run %s twice; give one of the runs another --subject", subject.Name, result.Scenario)
			}
		}
	}
	return nil
}

// The lookups below return nil if there is no match. result and metric accept a nil receiver, so calls can be chained.

func (r *Report) subject(name string) *Subject {
	return find(r.Subjects, func(s Subject) bool { return s.Name == name })
}

func (s *Subject) result(scenario string) *Result {
	if s == nil {
		return nil
	}
	return find(s.Results, func(r Result) bool { return r.Scenario == scenario })
}

func (r *Result) metric(name string, at int) *Metric {
	if r == nil {
		return nil
	}
	return find(r.Metrics, func(m Metric) bool { return m.Name == name && m.At == at })
}

func find[T any](list []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return &list[i]
	}
	return nil
}
