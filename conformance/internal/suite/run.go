package suite

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/report"
)

// caseWaits is the timeout of a whole case, as a multiple of Options.Patience.
const caseWaits = 4

type runner struct {
	// ctx ends when the run is interrupted.
	ctx      context.Context
	id       string
	cluster  *cluster.Cluster
	options  Options
	progress *report.Progress

	namespaces atomic.Int32
	shared     sync.Map // sharedKey to func() *made
}

// Run runs the profiles in order and then removes their namespaces, even if ctx is cancelled. An error means only that
// this clean-up failed; the report is still complete.
func Run(ctx context.Context, t *testing.T, target *cluster.Cluster, profiles []Profile, options Options, progress *report.Progress) (*report.Report, error) {
	r := &runner{ctx: ctx, id: rand.String(6), cluster: target, options: options, progress: progress}
	result := &report.Report{SchemaVersion: report.SchemaVersion, RunID: r.id, Started: time.Now(), Cluster: target.Found}
	total := 0
	for _, profile := range profiles {
		jobs, _ := plan(profile, target)
		total += len(jobs)
	}
	progress.Expect(total)
	progress.Note("Running %d cases on %s (Kubernetes %s), in namespaces labelled %s.", total, target.Config.Host, target.Found.Kubernetes, r.selector())

	for _, profile := range profiles {
		result.Profiles = append(result.Profiles, r.runProfile(t, profile))
	}
	result.Interrupted = ctx.Err() != nil
	err := r.removeNamespaces(context.WithoutCancel(ctx))
	result.Seconds = secondsSince(result.Started)
	return result, err
}

func (r *runner) runProfile(t *testing.T, profile Profile) report.Profile {
	var group errgroup.Group
	group.SetLimit(r.options.Parallel)
	jobs, leftOut := plan(profile, r.cluster)
	results := make([]report.Case, len(jobs))
	for i, job := range jobs {
		run := func() error {
			interrupted := r.ctx.Err() != nil
			results[i] = r.runJob(t, job)
			if !interrupted {
				r.progress.Finish(profile.Name, results[i])
			}
			return nil
		}
		if !job.Alone || job.obstacle != "" {
			group.Go(run)
			continue
		}
		_ = group.Wait()
		if r.ctx.Err() == nil {
			_ = r.removeNamespaces(r.ctx) // The clean-up at the end of the run reports any that are left.
		}
		_ = run()
	}
	_ = group.Wait()
	return report.NewProfile(profile.Name, results, leftOut)
}

func (r *runner) runJob(parent *testing.T, job job) report.Case {
	result := report.Case{Name: job.Name, RuntimeClass: job.class, Node: job.node, Behaviour: job.Behaviour, Result: report.NotRun, Reason: job.obstacle}
	if job.obstacle != "" {
		return result
	}
	result.Reason = "the run was interrupted"
	if r.ctx.Err() != nil {
		return result
	}
	r.progress.Start(result)
	started := time.Now()
	t, cancel := r.newT(job.class)
	defer cancel()
	if job.pinned {
		t.Node = job.node
	}

	feature := features.New(result.Title()).
		Assess(job.Behaviour, func(ctx context.Context, step *testing.T, _ *envconf.Config) context.Context {
			t.attempt(job.Run)
			result.Seconds = secondsSince(started)
			t.conclude(&result, job.Fix)
			if result.Result == report.Failed {
				step.Fail()
			}
			return ctx
		}).
		Teardown(func(ctx context.Context, _ *testing.T, _ *envconf.Config) context.Context {
			t.deleteNamespaces()
			return ctx
		})
	env.New().Test(parent, feature.Feature())
	return result
}

// conclude records the case's outcome in result. A failure in an interrupted run counts as not run, because the
// interruption may have caused it.
func (t *T) conclude(result *report.Case, fix string) {
	result.Measurements = t.measurements
	switch {
	case t.failure != nil && t.runner.ctx.Err() != nil:
	case t.failure != nil:
		result.Result, result.Reason, result.Failure = report.Failed, "", t.failure
		t.failure.Fix = cmp.Or(t.failure.Fix, fix)
		t.gatherEvidence()
	case t.notRun != "":
		result.Reason = t.notRun
	default:
		result.Result, result.Reason = report.Passed, ""
	}
}

func secondsSince(start time.Time) float64 {
	return float64(time.Since(start).Milliseconds()) / 1000
}
