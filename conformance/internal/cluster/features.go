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
	// Paddock stands for its additions to the API, such as the Stuck condition.
	Paddock Feature = "paddock"
	Guest   Feature = "guest"
	Cilium  Feature = "cilium"
	Falco   Feature = "falco"
	// NodeAgent saves and restores sandboxes' files.
	NodeAgent Feature = "node-agent"
	// TwoNodes means that a sandbox has another node to move to.
	TwoNodes Feature = "two-nodes"
	// Cordon is the operator's leave to cordon nodes.
	Cordon Feature = "cordon"
	// MemorySleep needs both the release and a node.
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

// record notes a feature as present if anything was found.
func (c *Cluster) record(feature Feature, found, otherwise string) {
	entry := report.Feature{Name: string(feature), Present: found != "", Detail: found}
	if !entry.Present {
		entry.Detail = otherwise
	}
	c.Found.Features = append(c.Found.Features, entry)
}

// NetworkMode says what enforces domain rules.
type NetworkMode string

// ProxyMode is the mode in which egress enforces them.
const ProxyMode NetworkMode = "proxy"

// NetworkMode returns Paddock's mode, or "" for another product.
func (c *Cluster) NetworkMode() NetworkMode { return NetworkMode(c.Found.NetworkMode) }

// Runtime chooses runtime classes by what they claim to be.
type Runtime string

// The runtimes that a case can ask for.
const (
	AnyRuntime Runtime = "any runtime"
	GVisor     Runtime = "gVisor"
	Kata       Runtime = "Kata"
)

// claimedBy reports whether any of a class's name, handler and declared kind says that it is this runtime.
// So a class called gvisor is held to it whatever it points at.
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

// Allows reports whether sandboxes are meant to be able to use the runtime, whether or not its class exists.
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

// RuncClass returns a class on which Paddock lets sandboxes share the node's kernel. It is "" for the nodes' default.
func (c *Cluster) RuncClass() (name string, allowed bool) {
	for _, name := range slices.Sorted(maps.Keys(c.allowedClasses)) {
		if c.allowedClasses[name] == "runc" {
			return name, true
		}
	}
	return "", c.allowedClasses != nil && c.defaultClass == ""
}
