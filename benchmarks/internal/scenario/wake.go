package scenario

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	sdk "github.com/paddock-sandbox/paddock/client"
)

//go:embed wake.py
var wakeSource string

const wakeRounds = 5

// wakeSamples has one value of each for every round, but memory is read only once: the kubelet is slow to refresh it.
type wakeSamples struct {
	cold, fallAsleep, wake, snapshotMiB, freedMiB []float64
}

// wake alternates cold starts and wakes, so that a busy spell weighs on both.
func wake(ctx context.Context, s *stage) (report.Run, error) {
	template := s.withGuest()
	pod := &template.Spec.PodTemplate.Spec
	pod.NodeSelector = map[string]string{api.LabelMemorySleep: "true"}
	pod.Containers[0].Image = s.options.PythonImage
	pod.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")}
	if err := s.Kube.Create(ctx, s.policy()); err != nil {
		return report.Run{}, err
	}
	if _, err := s.fill(ctx, template, 0); err != nil {
		return report.Run{}, err
	}
	var samples wakeSamples
	for round := range wakeRounds {
		if err := s.wakeRound(ctx, &samples, round == 0); err != nil {
			return samples.summary(), err
		}
	}
	return samples.summary(), nil
}

func (w *wakeSamples) summary() report.Run {
	run := report.Run{Latencies: w.wake}
	if len(w.wake) == 0 {
		return run
	}
	p50 := func(values []float64) float64 { return report.Percentile(values, 50) }
	run.Figures = []report.Figure{
		report.ColdStart.Of(p50(w.cold)), report.Wake.Of(p50(w.wake)), report.WakeRatio.Of(p50(w.wake) / p50(w.cold)),
		report.FallAsleep.Of(p50(w.fallAsleep)), report.SnapshotSize.Of(p50(w.snapshotMiB)),
	}
	if len(w.freedMiB) > 0 {
		run.Figures = append(run.Figures, report.MemoryFreed.Of(p50(w.freedMiB)))
	}
	return run
}

// wakeRound times the same command on a new sandbox, and again once that has fallen asleep.
func (s *stage) wakeRound(ctx context.Context, samples *wakeSamples, readMemory bool) error {
	began := time.Now()
	sandbox, err := s.claimBySDK(ctx)
	if err != nil {
		return err
	}
	first, err := s.echo(ctx, sandbox)
	if err != nil {
		return err
	}
	samples.cold = append(samples.cold, load.Milliseconds(first.Sub(began)))

	before, err := s.daemon(ctx, sandbox, "start")
	if err != nil {
		return err
	}
	if readMemory {
		if workingSet, err := s.WorkingSet(ctx, s.namespace, sandbox.Name()); err != nil {
			s.note("the memory freed was not measured: " + err.Error())
		} else {
			samples.freedMiB = append(samples.freedMiB, workingSet)
		}
	}
	if err := s.fallAsleep(ctx, sandbox, samples); err != nil {
		return err
	}
	time.Sleep(calm)

	began = time.Now()
	if first, err = s.echo(ctx, sandbox); err != nil {
		return err
	}
	if after, err := s.daemon(ctx, sandbox, "ask"); err != nil || after != before {
		return errors.Join(fmt.Errorf("sandbox %s woke without its process: its PID and checksum were %q, and are %q", sandbox.Name(), before, after), err)
	}
	samples.wake = append(samples.wake, load.Milliseconds(first.Sub(began)))

	if err := errors.Join(sandbox.Release(ctx), s.setIdleTimeout(ctx, "null"), s.awaitNoPod(ctx, sandbox)); err != nil {
		return err
	}
	time.Sleep(calm)
	return nil
}

// fallAsleep times the way from being found idle to having no pod.
func (s *stage) fallAsleep(ctx context.Context, sandbox *sdk.Sandbox, samples *wakeSamples) error {
	var object agents.Sandbox
	key := client.ObjectKey{Namespace: s.namespace, Name: sandbox.Name()}
	// The first read of a kind starts its watch, which must not be timed.
	if err := errors.Join(s.watched.Get(ctx, key, &object), s.watched.Get(ctx, key, &corev1.Pod{}), s.setIdleTimeout(ctx, `"2s"`)); err != nil {
		return err
	}
	if err := s.awaitPromptly(ctx, key.Name+" to be found idle", func(ctx context.Context) (bool, error) {
		err := s.watched.Get(ctx, key, &object)
		return meta.IsStatusConditionTrue(object.Status.Conditions, api.ConditionAsleep), err
	}); err != nil {
		return err
	}
	began := time.Now()
	if err := s.awaitNoPod(ctx, sandbox); err != nil {
		return err
	}
	samples.fallAsleep = append(samples.fallAsleep, load.Milliseconds(time.Since(began)))

	var snapshots v1alpha1.SandboxSnapshotList
	if err := errors.Join(s.Kube.List(ctx, &snapshots, client.InNamespace(s.namespace)), s.Kube.Get(ctx, key, &object)); err != nil {
		return err
	}
	for _, snapshot := range snapshots.Items {
		if snapshot.Spec.SandboxName == key.Name {
			samples.snapshotMiB = append(samples.snapshotMiB, float64(snapshot.Status.SizeBytes)/(1<<20))
			return nil
		}
	}
	return fmt.Errorf("sandbox %s fell asleep with no snapshot: %+v", key.Name, meta.FindStatusCondition(object.Status.Conditions, api.ConditionMemoryKept))
}

func (s *stage) awaitNoPod(ctx context.Context, sandbox *sdk.Sandbox) error {
	return s.awaitPromptly(ctx, "the pod "+sandbox.Name()+" to go", func(ctx context.Context) (bool, error) {
		err := s.watched.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: sandbox.Name()}, &corev1.Pod{})
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
}

// awaitPromptly is for steps that are timed, and that only read the watches' cache.
func (s *stage) awaitPromptly(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	ctx, cancel := context.WithTimeout(ctx, s.options.ClaimTimeout)
	defer cancel()
	return await(ctx, what, 10*time.Millisecond, done)
}

// daemon runs wake.py, and returns what identifies the process that holds the memory.
func (s *stage) daemon(ctx context.Context, sandbox *sdk.Sandbox, verb string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.ClaimTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	result, err := sandbox.Exec(ctx, sdk.Command{Args: []string{"python3", "-c", wakeSource, verb}, Stdout: &stdout, Stderr: &stderr})
	if err == nil && (result.ExitCode != 0 || stdout.Len() == 0) {
		err = fmt.Errorf("the Python process in %s did not answer: exit code %d, %s", sandbox.Name(), result.ExitCode, &stderr)
	}
	return stdout.String(), err
}

func (s *stage) policy() *v1alpha1.SandboxPolicy {
	return &v1alpha1.SandboxPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: v1alpha1.DefaultPolicy},
		Spec:       v1alpha1.SandboxPolicySpec{SuspendMode: v1alpha1.SuspendMemory},
	}
}

// setIdleTimeout takes a JSON value.
func (s *stage) setIdleTimeout(ctx context.Context, value string) error {
	return s.Kube.Patch(ctx, s.policy(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"idleTimeout":`+value+`}}`)))
}
