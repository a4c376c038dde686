package scenario

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	sdk "github.com/paddock-sandbox/paddock/client"
)

func firstOutput(ctx context.Context, s *stage) (report.Run, error) {
	const count = 20
	if _, err := s.fill(ctx, s.withGuest(), count); err != nil {
		return report.Run{}, err
	}
	samples, _ := s.claimAndEcho(ctx, count, 2*time.Second)
	return s.summary(samples), nil
}

func density(ctx context.Context, s *stage) (report.Run, error) {
	size := s.options.DensitySize
	filling, err := s.fill(ctx, s.withGuest(), size)
	if err != nil {
		return report.Run{}, err
	}
	s.note(fmt.Sprintf("%d sandboxes are warm", size))
	// A quota stops the pool from refilling, which would double the number of pods.
	if err := s.Kube.Create(ctx, &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "no-refill"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"count/sandboxes.agents.x-k8s.io": *resource.NewQuantity(int64(size), resource.DecimalSI)}},
	}); err != nil {
		return report.Run{}, err
	}
	time.Sleep(calm)
	samples, sandboxes := s.claimAndEcho(ctx, size, time.Second/2)
	run := s.summary(samples)

	answers := make(chan error, len(sandboxes))
	for _, sandbox := range sandboxes {
		go func() { _, err := s.echo(ctx, sandbox); answers <- err }()
	}
	var answering float64
	for range sandboxes {
		if failure := <-answers; failure == nil {
			answering++
		} else {
			err = failure
		}
	}
	run.Figures = append(run.Figures, report.Answering.Of(answering), report.Fill.Of(filling.Seconds()))
	restarts, countErr := s.restarts(ctx)
	if countErr == nil {
		run.Figures = append(run.Figures, report.Restarts.Of(restarts))
	}
	return run, errors.Join(err, countErr)
}

// claimAndEcho times claims through the SDK, until the first output of a command.
func (s *stage) claimAndEcho(ctx context.Context, count int, gap time.Duration) (samples []load.Sample, sandboxes []*sdk.Sandbox) {
	var mu sync.Mutex
	samples = load.OpenLoop(ctx, count, gap, func(due time.Time) load.Sample {
		sandbox, err := s.claimBySDK(ctx)
		if err != nil {
			return load.Sample{Due: due, Done: time.Now(), Err: err}
		}
		mu.Lock()
		sandboxes = append(sandboxes, sandbox)
		mu.Unlock()
		first, err := s.echo(ctx, sandbox)
		return load.Sample{Due: due, Done: first, Warm: sandbox.Warm(), Err: err}
	})
	return samples, sandboxes
}

func (s *stage) claimBySDK(ctx context.Context) (*sdk.Sandbox, error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.ClaimTimeout)
	defer cancel()
	return s.SDK.Claim(ctx, sdk.ClaimOptions{Namespace: s.namespace, Pool: warmPool})
}

// echo has a sandbox print its name, and returns when the first output came.
func (s *stage) echo(ctx context.Context, sandbox *sdk.Sandbox) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.ClaimTimeout)
	defer cancel()
	var output timedOutput
	_, err := sandbox.Exec(ctx, sdk.Command{Args: []string{"echo", sandbox.Name()}, Stdout: &output})
	if err != nil || output.text.String() != sandbox.Name()+"\n" {
		return time.Now(), errors.Join(err, fmt.Errorf("sandbox %s printed %q, not its name", sandbox.Name(), &output.text))
	}
	return output.first, nil
}

type timedOutput struct {
	text  bytes.Buffer
	first time.Time
}

func (o *timedOutput) Write(p []byte) (int, error) {
	if o.first.IsZero() {
		o.first = time.Now()
	}
	return o.text.Write(p)
}
