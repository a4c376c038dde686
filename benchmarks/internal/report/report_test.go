package report

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// measured is a report in which each figure is a run of its own.
func measured(subject, scenario string, figures ...Figure) *Report {
	result := Result{Scenario: scenario, Nodes: Simulated}
	for _, figure := range figures {
		result.Add(Run{Figures: []Figure{figure}, Latencies: []float64{figure.Value}})
	}
	r := New()
	r.Subjects = []Subject{{Name: subject, Results: []Result{result}}}
	return r
}

func at(size int, figure Figure) Figure {
	figure.At = size
	return figure
}

func merged(t *testing.T, first *Report, others ...*Report) *Report {
	t.Helper()
	for _, other := range others {
		if err := first.Merge(other); err != nil {
			t.Fatal(err)
		}
	}
	first.Judge()
	return first
}

func TestPercentileIsTheSmallestSampleThatCoversItsShare(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		samples, percent := make([]float64, 1+random.IntN(300)), 1+random.IntN(100)
		for i := range samples {
			samples[i] = float64(random.IntN(100))
		}
		got, below, upTo := Percentile(samples, percent), 0, 0
		for _, sample := range samples {
			if sample < got {
				below++
			}
			if sample <= got {
				upTo++
			}
		}
		if share := percent * len(samples); 100*upTo < share || 100*below >= share {
			t.Fatalf("p%d of %v is not %v", percent, samples, got)
		}
	}
}

func TestTargetsAreRatiosOfMedians(t *testing.T) {
	r := merged(t,
		measured(Paddock, "claims-fast", P99.Of(10), P99.Of(30), P99.Of(900), Fill.Of(8), Writes.Of(8)),
		measured(Upstream, "claims-fast", Fill.Of(10)), measured(Tuned, "claims-fast", P99.Of(300), Fill.Of(20)),
		measured(Paddock, "claims-burst", Throughput.Of(60)), measured(Tuned, "claims-burst", Throughput.Of(30)),
		measured(Paddock, "claims-steady", P50.Of(1)), // with nothing to compare it to
		measured(Paddock, "scale", at(500, P99.Of(20)), at(5000, P99.Of(50))))
	want := []Target{
		{"claims-fast", Simulated, "p99: at most 0.2 × upstream-tuned", 0.1, true},
		{"claims-burst", Simulated, "throughput: at least 3 × upstream-tuned", 2, false},
		{"claims-fast", Simulated, "writes per claim: at most 8 writes", 8, true},
		{"claims-fast", Simulated, "pool fill: at most 0.75 × the better of upstream and upstream-tuned", 0.8, false},
		{"scale", Simulated, "p99 at 5000: at most 500 ms", 50, true},
		{"scale", Simulated, "p99 at 5000: at most 2 × p99 at 500", 2.5, false},
	}
	if diff := cmp.Diff(want, r.Targets); diff != "" {
		t.Error(diff)
	}

	r.subject(Paddock).result("claims-fast").Add(Run{Figures: []Figure{Failed.Of(0), Failed.Of(0), Failed.Of(1)}})
	if r.Judge(); r.Targets[0].Met {
		t.Error("a scenario with a failed claim met its target")
	}
	r.subject(Paddock).result("scale").Error = "timed out"
	if r.Judge(); r.Targets[4].Met {
		t.Error("a scenario that was cut short met its target")
	}
}

func TestTargetsAgainstTheFloorNeedNoUpstream(t *testing.T) {
	r := merged(t, measured(Paddock, "claims-burst", Throughput.Of(60)), measured(Floor, "claims-burst", Throughput.Of(100)))
	if diff := cmp.Diff([]Target{{"claims-burst", Simulated, "throughput: at least 0.7 × floor", 0.6, false}}, r.Targets); diff != "" {
		t.Error(diff)
	}
}

func TestOneFailedRequestInAnyRunMissesTheTarget(t *testing.T) {
	for failures, want := range map[float64]bool{0: true, 1: false} {
		r := merged(t, measured(Paddock, "fleet", FailedRequests.Of(0), FailedRequests.Of(0), FailedRequests.Of(failures)))
		if len(r.Targets) != 1 || r.Targets[0].Met != want {
			t.Errorf("with %v failures the targets are %v", failures, r.Targets)
		}
	}
}

func TestAFailureInTheReferenceOrBeforeAnyFigureIsAMiss(t *testing.T) {
	for failures, want := range map[float64]bool{0: false, 1: true} {
		r := merged(t, measured(Paddock, "claims-fast", P99.Of(10)), measured(Tuned, "claims-fast", P99.Of(120_000), Failed.Of(failures)))
		if r.Missed() != want {
			t.Errorf("with %v failures upstream, the targets are %v", failures, r.Targets)
		}
	}
	r := measured(Paddock, "scale")
	r.Subjects[0].Results[0].Error = "the pool never filled"
	if r.Judge(); !r.Missed() {
		t.Error("a scenario that gave no figure passed")
	}
}

func TestMergeTakesARunInPlaceOfNotRun(t *testing.T) {
	notRun := func() *Report {
		r := measured(Paddock, "cold")
		r.Subjects[0].Results[0].NotRun = "no real node"
		return r
	}
	r := merged(t, notRun(), measured(Paddock, "cold", P50.Of(1)), notRun())
	if results := r.Subjects[0].Results; len(results) != 1 || len(results[0].Metrics) != 1 {
		t.Errorf("merged into %+v", results)
	}
}

func TestMergeRefusesOtherMachinesAndRepeats(t *testing.T) {
	r, elsewhere := measured(Paddock, "cold"), measured(Upstream, "cold")
	elsewhere.Machine.Cores++
	if r.Merge(elsewhere) == nil || r.Merge(measured(Paddock, "cold")) == nil {
		t.Errorf("merged into %+v", r.Subjects)
	}
}

func TestRegressions(t *testing.T) {
	for name, c := range map[string]struct {
		was   []Figure
		is    Figure
		worse bool
	}{
		"within the worst run's tolerance": {[]Figure{P50.Of(50), P50.Of(100)}, P50.Of(125), false},
		"slower":                           {[]Figure{P50.Of(50), P50.Of(100)}, P50.Of(130), true},
		"more throughput":                  {[]Figure{Throughput.Of(100)}, Throughput.Of(500), false},
		"less throughput":                  {[]Figure{Throughput.Of(100)}, Throughput.Of(70), true},
		"a first failure":                  {[]Figure{Failed.Of(0)}, Failed.Of(1), true},
		"fewer warm":                       {[]Figure{ServedWarm.Of(100)}, ServedWarm.Of(98), true},
		"not measured":                     {[]Figure{P99.Of(10)}, P50.Of(1), true},
	} {
		found, err := measured(Paddock, "cold", c.is).Regressions(measured(Paddock, "cold", c.was...), Paddock, 0.25)
		if err != nil || (len(found) > 0) != c.worse {
			t.Errorf("%s: found %q, %v", name, found, err)
		}
	}
	if _, err := measured(Paddock, "cold").Regressions(measured(Upstream, "cold", P50.Of(1)), Paddock, 0); err == nil {
		t.Error("a baseline without the subject passes")
	}
}

func TestFilesKeepTextAsTextAndNameTheNodes(t *testing.T) {
	dir := t.TempDir()
	r := merged(t, measured("<script>|", "scale", at(500, P99.Of(20)), at(5000, P99.Of(50))))
	if err := r.Write(dir); err != nil {
		t.Fatal(err)
	}
	back, err := Read(filepath.Join(dir, "benchmarks.json"))
	if diff := cmp.Diff(r, back); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for file, wanted := range map[string]string{"benchmarks.md": `| &lt;script>\| |`, "benchmarks.html": `points="40.0,108.0 400.0,0.0 "`} {
		content, _ := os.ReadFile(filepath.Join(dir, file))
		if text := string(content); strings.Contains(text, "<script>") || !strings.Contains(text, "simulated nodes") || !strings.Contains(text, wanted) {
			t.Errorf("%s has markup from a name, or lacks the nodes' kind or %s:\n%s", file, wanted, text)
		}
	}
}
