// Package suite runs conformance cases on e2e-framework, each in namespaces of its own.
package suite

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
)

// Case checks one behaviour.
type Case struct {
	Name string
	// Behaviour is what a pass shows, in one sentence.
	Behaviour string
	// Needs are the features without which the case is not run.
	Needs []cluster.Feature
	// On, if set, repeats the case for each of that runtime's classes.
	On cluster.Runtime
	// EachNode also repeats the case on each node that can run the class's pods. Use it for behaviour that depends on
	// how a node is set up.
	EachNode bool
	// Mode, if set, is the only network mode that the case applies to. In other modes it is left out of the report.
	Mode cluster.NetworkMode
	// Given, if set, is a feature that the case applies to. On a cluster without it the case is left out of the report,
	// whereas a missing feature in Needs reports the case as not run.
	Given cluster.Feature
	// Alone runs the case by itself, once every earlier case's pods are gone.
	Alone bool
	// Fix is what to try first if the case fails.
	Fix string
	Run func(*T)
}

// Profile is a group of cases with one result.
type Profile struct {
	Name string
	// OptIn profiles run only when named.
	OptIn bool
	Cases []Case

	leftOut int
}

// Options are a run's settings.
type Options struct {
	Images   Images
	Parallel int
	// Patience is how long a case waits for any one thing.
	Patience      time.Duration
	LatencyClaims int
	LatencyLimit  time.Duration
	ScaleSize     int
	// Starts is how many new sandboxes try to connect as soon as they start, to catch a network policy that comes late.
	Starts  int
	Outside Outside
}

// Outside names the operator's own HTTP servers outside the cluster. Any name may be empty.
type Outside struct {
	// Host and Sibling are two names of one server, at a public address.
	Host, Sibling string
	// Nested is a name such as b.a.example.com. Both it and its parent, a.example.com, answer HTTP.
	Nested string
	// Private has a private address.
	Private string
	Port    int
	// Echo repeats a request's headers, over HTTPS on port 443.
	Echo string
}

// Images are the container images that the cases run.
type Images struct{ Python, Busybox, Pause string }

// Select returns the named profiles, or the default ones, cut down to the cases that match.
func Select(all []Profile, names []string, filter *regexp.Regexp) ([]Profile, error) {
	var known []string
	var chosen []Profile
	for _, profile := range all {
		known = append(known, profile.Name)
		if wanted := slices.Contains(names, profile.Name) || len(names) == 0 && !profile.OptIn; !wanted {
			continue
		}
		matching := slices.DeleteFunc(slices.Clone(profile.Cases), func(c Case) bool { return !filter.MatchString(profile.Name + "/" + c.Name) })
		profile.Cases, profile.leftOut = matching, len(profile.Cases)-len(matching)
		if len(matching) > 0 {
			chosen = append(chosen, profile)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no profile %q; choose from %s", name, strings.Join(known, ", "))
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no case of the chosen profiles matches %q; --list shows them", filter)
	}
	return chosen, nil
}

// job is a case on one runtime class, and perhaps one node.
type job struct {
	Case
	class, node string
	// pinned means that the job's pods need a node affinity. It is false if only one node can run them anyway, so that
	// the job can share fixtures with the jobs that name no node.
	pinned bool
	// obstacle is why it can't run here.
	obstacle string
}

// plan expands a profile's cases into jobs. It also counts what --run, --runtime-class and --max-nodes leave out.
func plan(profile Profile, target *cluster.Cluster) (jobs []job, leftOut int) {
	leftOut = profile.leftOut
	for _, c := range profile.Cases {
		if mode := target.NetworkMode(); c.Mode != "" && mode != "" && c.Mode != mode {
			continue
		}
		if c.Given != "" && target.Lacks(c.Given) != "" {
			continue
		}
		obstacle := target.Lacks(c.Needs...)
		if c.On == "" {
			jobs = append(jobs, job{Case: c, obstacle: obstacle})
			continue
		}
		classes, excluded := target.Classes(c.On)
		leftOut += excluded
		if len(classes)+excluded == 0 && target.Allows(c.On) {
			jobs = append(jobs, job{Case: c, obstacle: "needs a RuntimeClass for " + string(c.On)})
		}
		for _, class := range classes {
			nodes, unsampled := target.Nodes(class)
			// If no node can run the class yet, run the case once on any node, because an autoscaler may add one.
			if !c.EachNode || obstacle != "" || len(nodes) == 0 {
				jobs = append(jobs, job{Case: c, class: class, obstacle: obstacle})
				continue
			}
			leftOut += unsampled
			for _, node := range nodes {
				jobs = append(jobs, job{Case: c, class: class, node: node, pinned: len(nodes)+unsampled > 1})
			}
		}
	}
	return jobs, leftOut
}
