package scenario

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/runsc"
	sdk "github.com/paddock-sandbox/paddock/client"
)

//go:embed wake.py
var wakeSource string

const wakeForks = 3

// wakeSamples holds times in milliseconds and sizes in MiB. freedMiB has only one sample, because the kubelet is slow
// to refresh its memory statistics.
type wakeSamples struct {
	fallAsleep, wake, restore, fork, snapshotMiB, freedMiB []float64
}

// wake compares wakes of one sandbox with restores by plain runsc, and then times forks. It alternates between wakes
// and restores, so that background load affects both equally.
func wake(ctx context.Context, s *stage) (report.Run, error) {
	var samples wakeSamples
	limit := s.prepareBaseline(ctx)
	if limit != nil {
		defer limit.Close()
	}
	sandbox, identity, err := s.startSleeper(ctx, &samples)
	if err != nil {
		return report.Run{}, err
	}
	for range s.options.Samples {
		if err := s.wakeRound(ctx, sandbox, identity, &samples); err != nil {
			return samples.summary(), err
		}
		if limit == nil {
			continue
		}
		took, err := limit.Restore(ctx)
		if err != nil {
			return samples.summary(), err
		}
		samples.restore = append(samples.restore, load.Milliseconds(took))
	}
	err = s.forkRounds(ctx, sandbox, identity, &samples)
	return samples.summary(), err
}

// prepareBaseline saves a checkpoint with plain runsc, whose restore time is the lower bound for a wake. It returns nil if
// runsc cannot be run here.
func (s *stage) prepareBaseline(ctx context.Context) *runsc.Checkpoint {
	if !s.Direct {
		s.note("the limit was not measured: it needs --direct, as root on a node with runsc")
		return nil
	}
	checkpoint, err := runsc.Save(ctx)
	if err != nil {
		s.note("the limit was not measured: " + err.Error())
	}
	return checkpoint
}

func (w *wakeSamples) summary() report.Run {
	run := report.Run{Latencies: w.wake}
	add := func(quantity report.Quantity, values []float64, percent int, divisor float64) {
		if len(values) > 0 {
			run.Figures = append(run.Figures, quantity.Of(report.Percentile(values, percent)/divisor))
		}
	}
	add(report.Wake, w.wake, 50, 1)
	add(report.WakeP99, w.wake, 99, 1)
	if len(w.restore) > 0 {
		limit := report.Percentile(w.restore, 50)
		run.Figures = append(run.Figures, report.Restore.Of(limit))
		add(report.WakeRatio, w.wake, 50, limit)
		add(report.WakeP99Ratio, w.wake, 99, limit)
	}
	add(report.Fork, w.fork, 50, 1)
	add(report.FallAsleep, w.fallAsleep, 50, 1)
	add(report.SnapshotSize, w.snapshotMiB, 50, 1)
	add(report.MemoryFreed, w.freedMiB, 50, 1)
	return run
}

// startSleeper returns a sandbox that sleeps whenever it is idle, and the PID and checksum of its Python process.
func (s *stage) startSleeper(ctx context.Context, samples *wakeSamples) (sandbox *sdk.Sandbox, identity string, err error) {
	template := s.withMemorySleep()
	container := &template.Spec.PodTemplate.Spec.Containers[0]
	container.Image = s.options.PythonImage
	container.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")}
	if err := s.Kube.Create(ctx, s.policy()); err != nil {
		return nil, "", err
	}
	if _, err := s.fill(ctx, template, 0); err != nil {
		return nil, "", err
	}
	if sandbox, err = s.claimBySDK(ctx); err != nil {
		return nil, "", err
	}
	if identity, err = s.daemon(ctx, sandbox, "start"); err != nil {
		return nil, "", err
	}
	// This also starts the watches on Sandboxes and pods, which must not be timed.
	pod, err := s.podOf(ctx, sandbox.Name())
	if err != nil {
		return nil, "", err
	}
	if workingSet, err := s.WorkingSet(ctx, s.namespace, pod.Name); err != nil {
		s.note("the memory freed was not measured: " + err.Error())
	} else {
		samples.freedMiB = append(samples.freedMiB, workingSet)
	}
	return sandbox, identity, s.Kube.Patch(ctx, s.policy(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"idleTimeout":"2s"}}`)))
}

// wakeRound lets the sandbox fall asleep, times a command, and lets it fall asleep again.
func (s *stage) wakeRound(ctx context.Context, sandbox *sdk.Sandbox, identity string, samples *wakeSamples) error {
	if len(samples.wake) == 0 {
		if err := s.fallAsleep(ctx, sandbox.Name(), samples); err != nil {
			return err
		}
	}
	s.awaitWaitingPods(ctx)
	began := time.Now()
	first, err := s.echo(ctx, sandbox)
	if err != nil {
		return err
	}
	// The reply can arrive before the status changes. Wait until Asleep is no longer true, so that the old status is
	// not mistaken for the next sleep.
	if err := errors.Join(s.awaitAsleep(ctx, sandbox.Name(), false), s.checkDaemon(ctx, sandbox, identity)); err != nil {
		return err
	}
	samples.wake = append(samples.wake, load.Milliseconds(first.Sub(began)))
	return s.fallAsleep(ctx, sandbox.Name(), samples)
}

// forkRounds times forks of one snapshot, from the request for each until a command's first output.
func (s *stage) forkRounds(ctx context.Context, original *sdk.Sandbox, identity string, samples *wakeSamples) error {
	snapshot, err := original.Snapshot(ctx, "")
	if err != nil {
		return err
	}
	// Wait until the original is asleep again, so that saving it does not compete for CPU with the first fork.
	if err := s.awaitNoPod(ctx, original.Name()); err != nil {
		return err
	}
	for range min(wakeForks, s.options.Samples) {
		s.awaitWaitingPods(ctx)
		began := time.Now()
		fork, err := s.SDK.Fork(ctx, sdk.ForkOptions{Namespace: s.namespace, Snapshot: snapshot.Name, Lease: sdk.NoLease})
		if err != nil {
			return err
		}
		first, err := s.echo(ctx, fork)
		if err := errors.Join(err, s.checkDaemon(ctx, fork, identity), fork.Release(ctx), s.awaitNoPod(ctx, fork.Name())); err != nil {
			return err
		}
		samples.fork = append(samples.fork, load.Milliseconds(first.Sub(began)))
	}
	return nil
}

// fallAsleep records the time from Asleep=True until the sandbox's pod is gone, and the size of its snapshot.
func (s *stage) fallAsleep(ctx context.Context, name string, samples *wakeSamples) error {
	if err := s.awaitAsleep(ctx, name, true); err != nil {
		return err
	}
	began := time.Now()
	if err := s.awaitNoPod(ctx, name); err != nil {
		return err
	}
	samples.fallAsleep = append(samples.fallAsleep, load.Milliseconds(time.Since(began)))
	sizes, err := s.snapshotSizes(ctx)
	if err == nil && len(sizes) == 0 {
		err = fmt.Errorf("sandbox %s fell asleep with no snapshot", name)
	}
	samples.snapshotMiB = append(samples.snapshotMiB, sizes...)
	return err
}

func (s *stage) checkDaemon(ctx context.Context, sandbox *sdk.Sandbox, identity string) error {
	if now, err := s.daemon(ctx, sandbox, "ask"); err != nil || now != identity {
		return errors.Join(fmt.Errorf("sandbox %s lacks its process: its PID and checksum were %q, and are %q", sandbox.Name(), identity, now), err)
	}
	return nil
}

// daemon runs wake.py, and returns the PID and memory checksum of its background process.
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
