package client

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

var testSearchList = []string{"team.svc.cluster.local", "svc.cluster.local", "cluster.local"}

// lookupLines are what egress logs when glibc looks up a name that is denied.
func lookupLines(name string) (lines []string) {
	for _, suffix := range append([]string{""}, testSearchList...) {
		for _, kind := range []string{"A", "AAAA"} {
			host := strings.TrimSuffix(name+"."+suffix, ".")
			lines = append(lines, fmt.Sprintf(`{"msg":"egress","verdict":"deny","namespace":"team","sandbox":"box","host":%q,"type":%q}`, host, kind))
		}
	}
	return lines
}

func TestEachDeniedLookupCountsOnceUnderItsOwnName(t *testing.T) {
	names := []string{"evil.test", "a.b.c.evil.test", "db", "db.team", "db.other", "db.other.svc", "db.team.svc.cluster.local", "db.other.svc.cluster.local"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		want, got, lines := map[string]int{}, map[string]int{}, []string{}
		for range 1 + random.IntN(6) {
			name := names[random.IntN(len(names))]
			want[name]++
			lines = append(lines, lookupLines(name)...)
		}
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		tally := newVisitTally("team", "box")
		if err := tally.read(strings.NewReader(strings.Join(lines, "\n"))); err != nil {
			t.Fatal(err)
		}
		for _, visit := range tally.visits(testSearchList) {
			got[visit.Host] += visit.Count
		}
		if !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func FuzzEgressLog(f *testing.F) {
	f.Add(strings.Join(lookupLines("evil.test"), "\n"))
	f.Fuzz(func(t *testing.T, log string) {
		tally, total := newVisitTally("team", "box"), 0
		_ = tally.read(strings.NewReader(log))
		for _, visit := range tally.visits(testSearchList) {
			if total += visit.Count; visit.Count < 1 || total > strings.Count(log, "\n")+1 || visit.Last.Before(visit.First) {
				t.Errorf("got %+v", visit)
			}
		}
	})
}
