package hosts

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

var testSearchList = []string{"team.svc.cluster.local", "svc.cluster.local", "cluster.local"}

// deniedLookup is what the replicas count when glibc looks up a denied name, and each question goes to another replica.
func deniedLookup(name string) (entries []egresswire.TallyEntry) {
	for _, suffix := range append([]string{""}, testSearchList...) {
		decision := egresswire.Decision{Host: strings.TrimSuffix(name+"."+suffix, ".")}
		entries = append(entries, egresswire.TallyEntry{Decision: decision, A: 1}, egresswire.TallyEntry{Decision: decision, AAAA: 1})
	}
	return entries
}

func TestEachDeniedLookupCountsOnceUnderItsOwnName(t *testing.T) {
	names := []string{
		"evil.test", "a.b.c.evil.test", "db", "db.team", "db.other", "db.other.svc", "db.team.svc.cluster.local", "db.other.svc.cluster.local",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		want, got, entries := map[string]int{}, map[string]int{}, []egresswire.TallyEntry{}
		for range 1 + random.IntN(6) {
			name := names[random.IntN(len(names))]
			want[name]++
			entries = append(entries, deniedLookup(name)...)
		}
		random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
		for _, visit := range withoutSearchSteps(merge(entries), testSearchList) {
			got[visit.Host] += visit.Count
		}
		if !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
