package benchmarks

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

// With no controller, the floor is all that can be served: the count of its writes is known.
func TestFloorOnARealAPIServer(t *testing.T) {
	cluster, dir := testenv.Start(t), t.TempDir()
	kubeconfig, result := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "benchmarks.json")
	if err := os.WriteFile(kubeconfig, cluster.Env.KubeConfig, 0o600); err != nil {
		t.Fatal(err)
	}
	if code := Main([]string{"run", "--floor", "--keep", "--runs=1", "--scenario=claims-fast,cold", "--kubeconfig", kubeconfig, "--reports", dir}); code != 0 {
		t.Fatalf("run exits with %d", code)
	}
	r, err := report.Read(result)
	if err != nil {
		t.Fatal(err)
	}
	fast, cold := &r.Subjects[0].Results[0], r.Subjects[0].Results[1]
	metric := func(q report.Quantity) *report.Metric {
		return &fast.Metrics[slices.IndexFunc(fast.Metrics, func(m report.Metric) bool { return m.Quantity == q })]
	}
	if len(fast.Latencies) != 300 || metric(report.Failed).Median != 0 || metric(report.Writes).Median != 2 || cold.NotRun == "" {
		t.Errorf("want 300 samples, no failure, two writes a claim, and cold not run: %+v, %+v", fast.Metrics, cold)
	}

	metric(report.P99).Median += float64(time.Hour.Milliseconds())
	if err := r.Write(filepath.Join(dir, "slow")); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]int{result: 0, filepath.Join(dir, "slow", "benchmarks.json"): exitWorse, kubeconfig: exitCannotRun} {
		if code := Main([]string{"check", "--subject=floor", result, file}); code != want {
			t.Errorf("check of %s exits with %d, want %d", file, code, want)
		}
	}
}
