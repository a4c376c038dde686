package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Cluster says what was tested.
type Cluster struct {
	Kubernetes     string         `json:"kubernetes"`
	Nodes          []Nodes        `json:"nodes,omitempty"`
	CNI            []Component    `json:"cni,omitempty"`
	NetworkMode    string         `json:"networkMode,omitempty"`
	Product        []Component    `json:"product,omitempty"`
	RuntimeClasses []RuntimeClass `json:"runtimeClasses,omitempty"`
	Coverage       []Coverage     `json:"coverage,omitempty"`
	Features       []Feature      `json:"features"`
}

// Nodes counts the nodes that run the same software.
type Nodes struct {
	Count            int    `json:"count"`
	Kubelet          string `json:"kubelet"`
	ContainerRuntime string `json:"containerRuntime"`
	Kernel           string `json:"kernel"`
	OS               string `json:"os"`
	Architecture     string `json:"architecture"`
}

// Coverage names the nodes on which a RuntimeClass's cases are repeated. Of counts all the nodes that can run its pods.
type Coverage struct {
	RuntimeClass string   `json:"runtimeClass"`
	Nodes        []string `json:"nodes"`
	Of           int      `json:"of"`
}

func (c Coverage) String() string {
	return fmt.Sprintf("%d of %d for %s (%s)", len(c.Nodes), c.Of, cmp.Or(c.RuntimeClass, "the default runtime"), strings.Join(c.Nodes, ", "))
}

// Component is a workload. Its image gives its version.
type Component struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	// Source says how a component with no image was identified.
	Source string `json:"source,omitempty"`
}

// RuntimeClass is one that the cluster offers.
type RuntimeClass struct {
	Name    string `json:"name"`
	Handler string `json:"handler"`
}

// Feature is something that cases may need. Detail says what was or wasn't found.
type Feature struct {
	Name    string `json:"name"`
	Present bool   `json:"present"`
	Detail  string `json:"detail"`
}

// Fact is a row of a report's description of the run.
type Fact struct{ Name, Value string }

// Facts describes the run and the cluster for people.
func (r *Report) Facts() []Fact {
	c := r.Cluster
	component := func(c Component) string { return c.Name + " (" + cmp.Or(c.Image, c.Source) + ")" }
	facts := []Fact{
		{"Started", fmt.Sprintf("%s, took %.0f s", r.Started.UTC().Format(time.RFC3339), r.Seconds)},
		{"Command", strings.Join(append([]string{"conformance"}, r.Arguments...), " ")},
		{"Suite", r.SuiteVersion},
		{"Product", joined(c.Product, component, "not identified")},
		{"Kubernetes", c.Kubernetes},
		{"Nodes", joined(c.Nodes, func(n Nodes) string {
			return fmt.Sprintf("%d × %s, %s, Linux %s, %s", n.Count, n.OS, n.Architecture, n.Kernel, n.ContainerRuntime)
		}, "not identified")},
		{"Nodes tried", joined(c.Coverage, Coverage.String, "none")},
		{"CNI", joined(c.CNI, component, "not identified")},
		{"Network mode", cmp.Or(c.NetworkMode, "not identified")},
		{"Runtime classes", joined(c.RuntimeClasses, func(rc RuntimeClass) string { return rc.Name + " (" + rc.Handler + ")" }, "none")},
	}
	for _, feature := range c.Features {
		answer := "no: "
		if feature.Present {
			answer = "yes: "
		}
		facts = append(facts, Fact{"Has " + feature.Name, answer + feature.Detail})
	}
	return facts
}

func joined[V any](values []V, text func(V) string, empty string) string {
	var parts []string
	for _, value := range values {
		parts = append(parts, text(value))
	}
	return cmp.Or(strings.Join(parts, "; "), empty)
}
