package suite

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/report"
)

func newRunner(ctx context.Context) *runner {
	return &runner{ctx: ctx, cluster: &cluster.Cluster{}, options: Options{Patience: 50 * time.Millisecond}}
}

func (r *runner) outcome(class string, body func(*T)) report.Case {
	t, cancel := r.newT(class)
	defer cancel()
	result := report.Case{Result: report.NotRun}
	t.attempt(body)
	t.conclude(&result, "mend it")
	return result
}

func TestHowCasesEnd(t *testing.T) {
	for name, tc := range map[string]struct {
		body func(*T)
		want report.Result
		seen string
	}{
		"passes":        {func(t *T) { Equal(t, "n", 1, 1) }, report.Passed, ""},
		"first failure": {func(t *T) { Equal(t, "n", 7, 1); Equal(t, "n", 8, 1) }, report.Failed, "7"},
		"waits in vain": {func(t *T) { t.Eventually("rain", func() error { return errors.New("sun") }) }, report.Failed, "sun"},
		"panics":        {func(*T) { panic("oops") }, report.Failed, "oops"},
		"not run":       {func(t *T) { t.NotRun("no host") }, report.NotRun, ""},
	} {
		got := newRunner(t.Context()).outcome("", tc.body)
		if got.Result != tc.want || got.Failure != nil && (!strings.Contains(got.Failure.Seen, tc.seen) || got.Failure.Fix != "mend it") {
			t.Errorf("%s: got %s with %+v", name, got.Result, got.Failure)
		}
	}
}

func TestInterruptedCaseIsNotRun(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	got := newRunner(ctx).outcome("", func(t *T) {
		interrupt()
		t.Must(t.Ctx.Err(), "go on")
	})
	if got.Result != report.NotRun {
		t.Errorf("got %s", got.Result)
	}
}

func TestSharedIsMadeOncePerClassAndSharesItsFailure(t *testing.T) {
	var made []string
	shared := Shared[string]{Name: "it", Make: func(t *T) string {
		made = append(made, t.RuntimeClass)
		t.Expect(t.RuntimeClass != "kata", "a node", "none")
		return t.RuntimeClass
	}}
	r := newRunner(t.Context())
	var got []report.Result
	for _, class := range []string{"gvisor", "kata", "gvisor", "kata"} {
		got = append(got, r.outcome(class, func(t *T) { Equal(t, "the fixture", shared.Get(t), class) }).Result)
	}
	if len(made) != 2 || !slices.Equal(got, []report.Result{report.Passed, report.Failed, report.Passed, report.Failed}) {
		t.Errorf("made for %v, with results %v", made, got)
	}
}

func TestPlanFollowsWhatTheClusterHas(t *testing.T) {
	target := &cluster.Cluster{Found: report.Cluster{
		RuntimeClasses: []report.RuntimeClass{{Name: "gvisor", Handler: "runc"}, {Name: "safe", Handler: "runsc"}, {Name: "plain", Handler: "runc"}},
		NetworkMode:    "cilium",
		Features:       []report.Feature{{Name: "router", Detail: "no Service"}, {Name: "storage", Present: true}},
	}}
	var got []string
	profile := Profile{Cases: []Case{
		{Name: "a", Needs: []cluster.Feature{cluster.Storage}},
		{Name: "b", Needs: []cluster.Feature{cluster.Storage, cluster.Router}},
		{Name: "c", On: cluster.GVisor},
		{Name: "d", On: cluster.Kata},
		{Name: "e", On: cluster.AnyRuntime},
		{Name: "f", Mode: cluster.ProxyMode},
	}}
	jobs, leftOut := plan(profile, target)
	for _, job := range jobs {
		got = append(got, job.Name+" "+job.class+job.obstacle)
	}
	want := []string{"a ", "b needs router: no Service", "c gvisor", "c safe", "d needs a RuntimeClass for Kata", "e gvisor", "e safe", "e plain"}
	if !slices.Equal(got, want) || leftOut != 0 {
		t.Errorf("got %q with %d left out, want %q", got, leftOut, want)
	}
	target.RuntimeClasses = []string{"plain"}
	if jobs, leftOut = plan(profile, target); len(jobs) != 4 || leftOut != 4 {
		t.Errorf("on one class, got %d jobs and %d left out, want 4 of each", len(jobs), leftOut)
	}
}
