package hosts

import (
	"cmp"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// merge adds up the replicas' entries. A lookup's A and AAAA questions count as one.
func merge(entries []egresswire.TallyEntry) []routerwire.Visit {
	sums := map[egresswire.Decision]egresswire.TallyEntry{}
	for _, entry := range entries {
		if sum, found := sums[entry.Decision]; found {
			entry.A, entry.AAAA, entry.Other = entry.A+sum.A, entry.AAAA+sum.AAAA, entry.Other+sum.Other
			if sum.First.Before(entry.First) {
				entry.First = sum.First
			}
			if sum.Last.After(entry.Last) {
				entry.Last = sum.Last
			}
		}
		sums[entry.Decision] = entry
	}
	visits := make([]routerwire.Visit, 0, len(sums))
	for _, sum := range sums {
		visits = append(visits, routerwire.Visit{
			Host: sum.Host, Port: int(sum.Port), Allowed: sum.Allowed, Reason: sum.Reason, Secret: sum.Secret,
			Count: max(sum.A, sum.AAAA) + sum.Other, First: sum.First, Last: sum.Last,
		})
	}
	return visits
}

// withoutSearchSteps leaves out the denied lookups that were only a resolver trying its search list on another
// name, and returns the rest, oldest first. Each replica sees only some of those lookups, so egress cannot do this.
func withoutSearchSteps(visits []routerwire.Visit, searchList []string) []routerwire.Visit {
	// Shorter names come first, so that a name is counted before the longer ones that it accounts for.
	slices.SortFunc(visits, func(a, b routerwire.Visit) int { return len(a.Host) - len(b.Host) })
	kept, lookups := []routerwire.Visit{}, map[string]int{}
	for _, visit := range visits {
		for _, suffix := range searchList {
			if typed, found := strings.CutSuffix(visit.Host, "."+suffix); found && visit.Port == 0 && !visit.Allowed {
				visit.Count -= lookups[typed]
			}
		}
		if visit.Count <= 0 {
			continue
		}
		if kept = append(kept, visit); visit.Port == 0 {
			lookups[visit.Host] += visit.Count
		}
	}
	slices.SortFunc(kept, func(a, b routerwire.Visit) int { return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.Host, b.Host)) })
	return kept
}

// searchList returns the suffixes that the sandbox's resolver tries on a name.
func searchList(sandbox *agents.Sandbox, clusterDomain string) []string {
	suffixes := []string{sandbox.Namespace + ".svc." + clusterDomain, "svc." + clusterDomain, clusterDomain}
	if config := sandbox.Spec.PodTemplate.Spec.DNSConfig; config != nil {
		suffixes = append(suffixes, config.Searches...)
	}
	for i, suffix := range suffixes {
		suffixes[i] = strings.ToLower(strings.TrimSuffix(suffix, "."))
	}
	slices.Sort(suffixes)
	return slices.Compact(suffixes)
}
