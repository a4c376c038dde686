package cluster

import (
	"maps"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/conformance/internal/report"
)

// Feature is something that a cluster may lack and a case may need.
type Feature string

// The features that discovery looks for.
const (
	V1Alpha1 Feature = "v1alpha1"
	Router   Feature = "router"
	Storage  Feature = "storage"
	// Paddock means that the controller is Paddock's, and so has its additions to the API, such as the Stuck condition.
	Paddock Feature = "paddock"
	Guest   Feature = "guest"
	Cilium  Feature = "cilium"
	Falco   Feature = "falco"
	// NodeAgent saves and restores sandboxes' files.
	NodeAgent Feature = "node-agent"
	// TwoNodes means that a sandbox has another node to move to.
	TwoNodes Feature = "two-nodes"
	// Cordon means that the operator has allowed cases to cordon nodes, with --cordon.
	Cordon Feature = "cordon"
	// MemorySleep means that the release has memory sleep turned on, and that at least one node is labelled for it.
	MemorySleep Feature = "memory-sleep"
	// GVisorWatch and FalcoIntake are the node agent's two sources of alerts.
	GVisorWatch Feature = "gvisor-watch"
	FalcoIntake Feature = "falco-intake"
)

// Lacks says why the cluster doesn't meet needs, or returns "".
func (c *Cluster) Lacks(needs ...Feature) string {
	for _, need := range needs {
		i := slices.IndexFunc(c.Found.Features, func(f report.Feature) bool { return f.Name == string(need) })
		if i < 0 {
			return "needs " + string(need) + ", which the suite did not look for"
		}
		if feature := c.Found.Features[i]; !feature.Present {
			return "needs " + feature.Name + ": " + feature.Detail
		}
	}
	return ""
}

// record adds a feature to the report. It is present if found is not empty. If it is absent, otherwise says why.
func (c *Cluster) record(feature Feature, found, otherwise string) {
	entry := report.Feature{Name: string(feature), Present: found != "", Detail: found}
	if !entry.Present {
		entry.Detail = otherwise
	}
	c.Found.Features = append(c.Found.Features, entry)
}

// NetworkMode says what enforces domain rules.
type NetworkMode string

// ProxyMode is the mode in which the egress proxy enforces domain rules.
const ProxyMode NetworkMode = "proxy"

// NetworkMode returns Paddock's mode, or "" for another product.
func (c *Cluster) NetworkMode() NetworkMode { return NetworkMode(c.Found.NetworkMode) }

// Runtime selects RuntimeClasses by the runtime that their name, handler or declared kind suggests.
type Runtime string

// The runtimes that a case can ask for.
const (
	AnyRuntime Runtime = "any runtime"
	GVisor     Runtime = "gVisor"
	Kata       Runtime = "Kata"
)

// claimedBy reports whether a class's name, handler or declared kind mentions this runtime. A class that is named
// gvisor must therefore pass the gVisor cases, whatever handler it uses.
func (r Runtime) claimedBy(description ...string) bool {
	words := map[Runtime][]string{AnyRuntime: {""}, GVisor: {"gvisor", "runsc"}, Kata: {"kata"}}[r]
	return containsAny(strings.Join(description, " "), words)
}

// Classes returns the names of the runtime's classes to test, and counts the allowed ones that the options leave out.
func (c *Cluster) Classes(runtime Runtime) (names []string, leftOut int) {
	for _, class := range c.Found.RuntimeClasses {
		kind, listed := c.allowedClasses[class.Name]
		if !runtime.claimedBy(class.Name, class.Handler, kind) {
			continue
		}
		allowed := listed || c.allowedClasses == nil
		if slices.Contains(c.RuntimeClasses, class.Name) || allowed && len(c.RuntimeClasses) == 0 {
			names = append(names, class.Name)
		} else if allowed {
			leftOut++
		}
	}
	if len(names) == 0 && runtime == AnyRuntime {
		names = []string{""} // Sandboxes run on the nodes' default runtime, so that is what gets tested.
	}
	return names, leftOut
}

// Allows reports whether the release's settings let sandboxes use the runtime, even if its RuntimeClass is missing.
func (c *Cluster) Allows(runtime Runtime) bool {
	for name, kind := range c.allowedClasses {
		if runtime.claimedBy(name, kind) {
			return true
		}
	}
	return c.allowedClasses == nil
}

func containsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// RuncClass returns a RuntimeClass on which Paddock lets sandboxes share the node's kernel, if there is one. The name
// is "" if sandboxes run on the nodes' default runtime.
func (c *Cluster) RuncClass() (name string, allowed bool) {
	for _, name := range slices.Sorted(maps.Keys(c.allowedClasses)) {
		if c.allowedClasses[name] == "runc" {
			return name, true
		}
	}
	return "", c.allowedClasses != nil && c.defaultClass == ""
}
