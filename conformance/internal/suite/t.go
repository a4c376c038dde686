package suite

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/klient/wait"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/report"
)

const (
	pollInterval = 500 * time.Millisecond
	maxSeen      = 2000
)

// T is a case's view of the run. A method that finds something wrong ends the
// case, so call methods only from the case's own goroutine.
type T struct {
	Ctx     context.Context
	Cluster *cluster.Cluster
	Options Options
	// RuntimeClass is the class under test, or "" for the cluster's default.
	RuntimeClass string
	// Node, unless empty, is where the case's pods must run.
	Node string
	// Kube is the client that T's own methods use.
	Kube client.WithWatch

	*state
}

type state struct {
	runner    *runner
	namespace string
	// owned namespaces are deleted when the case ends. borrowed ones hold the shared fixtures that it used.
	owned, borrowed []string
	failure         *report.Failure
	notRun          string
	measurements    []report.Measurement
}

func (r *runner) newT(class string) (*T, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(r.ctx, caseWaits*r.options.Patience)
	return &T{Ctx: ctx, Cluster: r.cluster, Options: r.options, RuntimeClass: class, Kube: r.cluster.Kube, state: &state{runner: r}}, cancel
}

// Alpha returns a T for the same case whose Kube client uses v1alpha1.
func (t *T) Alpha() *T {
	alpha := *t
	alpha.Kube = t.Cluster.Alpha
	return &alpha
}

// attempt runs body in its own goroutine, which Fail and NotRun can end with runtime.Goexit. It turns a panic into a
// failure, so that the run still cleans up.
func (t *T) attempt(body func(*T)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				t.failure = &report.Failure{Expected: "the case to finish", Seen: fmt.Sprintf("the suite panicked: %v\n%s", cause, debug.Stack())}
			}
		}()
		body(t)
	}()
	<-done
}

// Fail ends the case with what it expected and what it saw.
func (t *T) Fail(expected, seenFormat string, args ...any) {
	t.failure = &report.Failure{Expected: expected, Seen: clip(fmt.Sprintf(seenFormat, args...), maxSeen)}
	runtime.Goexit()
}

// FailWithFix is like Fail, but suggests fix instead of the case's own Fix.
func (t *T) FailWithFix(expected, seen, fix string) {
	t.failure = &report.Failure{Expected: expected, Seen: clip(seen, maxSeen), Fix: fix}
	runtime.Goexit()
}

// NotRun ends a case that finds it can't be judged on this cluster.
func (t *T) NotRun(reason string) {
	t.notRun = reason
	runtime.Goexit()
}

// Expect fails the case unless ok.
func (t *T) Expect(ok bool, expected, seenFormat string, args ...any) {
	if !ok {
		t.Fail(expected, seenFormat, args...)
	}
}

// Must fails the case if an action, such as "create the pool", gave an error.
func (t *T) Must(err error, action string) {
	t.Expect(err == nil, "to "+action, "%v", err)
}

// Equal fails the case unless got equals want. what describes the value in the failure message.
func Equal[V comparable](t *T, what string, got, want V) {
	t.Expect(got == want, fmt.Sprintf("%s to be %#v", what, want), "%#v", got)
}

// Eventually waits until check returns nil. After Options.Patience, it fails the case with check's last error.
func (t *T) Eventually(expected string, check func() error) {
	err := t.Poll(t.Options.Patience, check)
	t.Expect(err == nil, expected, "%v", err)
}

// Poll waits up to limit for check to return nil, and otherwise returns its last error.
func (t *T) Poll(limit time.Duration, check func() error) error {
	var seen error
	started := time.Now()
	err := wait.For(func(context.Context) (bool, error) {
		seen = check()
		return seen == nil, nil
	}, wait.WithContext(t.Ctx), wait.WithImmediate(), wait.WithInterval(pollInterval), wait.WithTimeout(limit))
	if err != nil {
		return fmt.Errorf("after %s: %w", time.Since(started).Round(time.Second), cmp.Or(seen, err))
	}
	return nil
}

// Measure adds a time to the report.
func (t *T) Measure(name string, took time.Duration) {
	t.measurements = append(t.measurements, report.Measurement{Name: name, Value: float64(took.Microseconds()) / 1000, Unit: "ms"})
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
