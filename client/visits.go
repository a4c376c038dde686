package client

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// maxVisits bounds what a sandbox that tries many names can make a caller hold.
const maxVisits = 10_000

// Visit sums up a sandbox's requests to one host and port that had the same verdict.
type Visit struct {
	Host string
	// Port is zero for a lookup of the name.
	Port    int
	Allowed bool
	// Reason is the kind of rule that allowed it, or the cause of the refusal.
	Reason string
	// Secret names the secret that the requests were given, if so. Count then has each connection once.
	Secret string
	// Count takes a lookup as one, however many record types and search suffixes the resolver tried.
	Count       int
	First, Last time.Time
}

// visitTally sums up one sandbox's lines in the logs of egress.
type visitTally struct {
	namespace, sandbox string
	// sums is keyed by a Visit with no count and no times.
	sums map[Visit]*visitSum
}

type visitSum struct {
	Visit
	// A lookup asks for A and AAAA records together, so the lines of each are counted apart.
	a, aaaa, other int
}

type egressLine struct {
	Time                                                         time.Time
	Msg, Verdict, Reason, Namespace, Sandbox, Host, Type, Secret string
	Port                                                         int
}

func newVisitTally(namespace, sandbox string) visitTally {
	return visitTally{namespace, sandbox, map[Visit]*visitSum{}}
}

func (t visitTally) read(log io.Reader) error {
	lines, name := bufio.NewScanner(log), []byte(t.sandbox)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		var line egressLine
		if bytes.Contains(lines.Bytes(), name) && json.Unmarshal(lines.Bytes(), &line) == nil &&
			line.Msg == "egress" && line.Namespace == t.namespace && line.Sandbox == t.sandbox {
			t.add(line)
		}
	}
	return lines.Err()
}

func (t visitTally) add(line egressLine) {
	key := Visit{Host: strings.ToLower(line.Host), Port: line.Port, Allowed: line.Verdict == "allow", Reason: line.Reason, Secret: line.Secret}
	if t.sums[key] == nil && len(t.sums) >= maxVisits {
		key.Host, key.Port = "(others)", 0
	}
	sum := t.sums[key]
	if sum == nil {
		sum = &visitSum{Visit: key}
		sum.First, t.sums[key] = line.Time, sum
	}
	switch line.Type {
	case "A":
		sum.a++
	case "AAAA":
		sum.aaaa++
	default:
		sum.other++
	}
	sum.Count = max(sum.a, sum.aaaa) + sum.other
	if line.Time.Before(sum.First) {
		sum.First = line.Time
	}
	if line.Time.After(sum.Last) {
		sum.Last = line.Time
	}
}

// visits returns the sums, oldest first. It leaves out the denied lookups that were only a resolver trying
// its search list on another name. The replicas each see some of those, so egress cannot do this itself.
func (t visitTally) visits(searchList []string) []Visit {
	// A name comes before those that it accounts for.
	sums := slices.SortedFunc(maps.Values(t.sums), func(a, b *visitSum) int { return len(a.Host) - len(b.Host) })
	visits, lookups := []Visit{}, map[string]int{}
	for _, sum := range sums {
		visit := sum.Visit
		for _, suffix := range searchList {
			if typed, found := strings.CutSuffix(visit.Host, "."+suffix); found && visit.Port == 0 && !visit.Allowed {
				visit.Count -= lookups[typed]
			}
		}
		if visit.Count <= 0 {
			continue
		}
		if visits = append(visits, visit); visit.Port == 0 {
			lookups[visit.Host] += visit.Count
		}
	}
	slices.SortFunc(visits, func(a, b Visit) int { return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.Host, b.Host)) })
	return visits
}
