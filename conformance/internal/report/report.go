// Package report holds a run's results and writes them for people and programs.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// SchemaVersion changes when a field of the JSON report is removed or changes meaning.
const SchemaVersion = 1

// Result is the outcome of a case or a profile.
type Result string

// A case is Passed, Failed or NotRun. A profile is Passed, Failed or Partial.
const (
	Passed  Result = "passed"
	Failed  Result = "failed"
	NotRun  Result = "not run"
	Partial Result = "partial"
)

// Report is one run of the suite.
type Report struct {
	SchemaVersion int       `json:"schemaVersion"`
	SuiteVersion  string    `json:"suiteVersion"`
	Arguments     []string  `json:"arguments"`
	RunID         string    `json:"runID"`
	Started       time.Time `json:"started"`
	Seconds       float64   `json:"seconds"`
	Interrupted   bool      `json:"interrupted"`
	Cluster       Cluster   `json:"cluster"`
	Profiles      []Profile `json:"profiles"`
}

// Profile is the outcome of a group of cases.
type Profile struct {
	Name   string `json:"name"`
	Result Result `json:"result"`
	Passed int    `json:"passed"`
	Failed int    `json:"failed"`
	NotRun int    `json:"notRun"`
	// LeftOut counts the cases that a filter removed.
	LeftOut int    `json:"leftOut"`
	Cases   []Case `json:"cases"`
}

// Case is the outcome of one case, on one runtime class and one node if it runs on each.
type Case struct {
	Name         string        `json:"name"`
	RuntimeClass string        `json:"runtimeClass,omitempty"`
	Node         string        `json:"node,omitempty"`
	Behaviour    string        `json:"behaviour"`
	Result       Result        `json:"result"`
	Seconds      float64       `json:"seconds"`
	Reason       string        `json:"reason,omitempty"`
	Failure      *Failure      `json:"failure,omitempty"`
	Measurements []Measurement `json:"measurements,omitempty"`
}

// Failure is the evidence of a failed case.
type Failure struct {
	Expected string   `json:"expected"`
	Seen     string   `json:"seen"`
	Fix      string   `json:"fix"`
	Events   []string `json:"events,omitempty"`
	Logs     []string `json:"logs,omitempty"`
}

// Measurement is a figure that a case took.
type Measurement struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

func (m Measurement) String() string { return fmt.Sprintf("%s %.0f %s", m.Name, m.Value, m.Unit) }

// Title returns the case's name with its runtime class and node, which tell repeated runs of one case apart.
func (c Case) Title() string {
	title := c.Name
	if c.RuntimeClass != "" {
		title += "@" + c.RuntimeClass
	}
	if c.Node != "" {
		title += " on " + c.Node
	}
	return title
}

// NewProfile counts the cases' results. A profile passes only if every case ran and passed.
func NewProfile(name string, cases []Case, leftOut int) Profile {
	p := Profile{Name: name, Cases: cases, LeftOut: leftOut, Result: Passed}
	for _, c := range cases {
		switch c.Result {
		case Passed:
			p.Passed++
		case Failed:
			p.Failed++
		default:
			p.NotRun++
		}
	}
	if p.Failed > 0 {
		p.Result = Failed
	} else if p.NotRun+leftOut > 0 || p.Passed == 0 {
		p.Result = Partial
	}
	return p
}

// Counts says how many cases ended each way.
func (p Profile) Counts() string {
	counts := fmt.Sprintf("%d passed, %d failed, %d not run", p.Passed, p.Failed, p.NotRun)
	if p.LeftOut > 0 {
		counts += fmt.Sprintf(", %d left out by --run, --runtime-class or --max-nodes", p.LeftOut)
	}
	return counts
}

// Failed reports whether any case failed.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Profiles, func(p Profile) bool { return p.Result == Failed })
}

// Write writes the report to dir as JSON, JUnit XML, Markdown and HTML.
func (r *Report) Write(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("make the folder for the reports (choose another with --reports): %w", err)
	}
	formats := map[string]func(io.Writer) error{"json": r.json, "xml": r.junit, "md": r.markdown, "html": r.html}
	for extension, render := range formats {
		var content bytes.Buffer
		if err := render(&content); err != nil {
			return fmt.Errorf("render the %s report: %w", extension, err)
		}
		if err := os.WriteFile(filepath.Join(dir, "conformance."+extension), content.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (r *Report) json(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
