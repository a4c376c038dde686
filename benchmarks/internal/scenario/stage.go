package scenario

import (
	"context"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/cluster"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

const (
	// patience is the timeout for every wait that --claim-timeout does not cover.
	patience = 15 * time.Minute
	// calm is how long there must be no writes to Sandboxes, claims, templates or pools before the cluster counts as
	// idle.
	calm = 2 * time.Second
)

// stage is the environment of one run: its namespace, a watch cache of that namespace, and a Claimer.
type stage struct {
	*cluster.Cluster
	options Options
	nodes   report.NodeKind
	note    func(string)

	namespace string
	watched   cache.Cache
	claimer   *load.Claimer
}

func (s *stage) open(ctx context.Context) (err error) {
	s.namespace = "benchmark-" + rand.String(6)
	labels := map[string]string{api.PaddockPrefix + "benchmark": "true"}
	// Do not cancel the request on Ctrl-C: it could still create the namespace after the clean-up has run.
	if err := s.Kube.Create(context.WithoutCancel(ctx), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace, Labels: labels}}); err != nil {
		s.namespace = ""
		return err
	}
	s.watched, err = cache.New(s.Config, cache.Options{
		Scheme: s.Kube.Scheme(), Mapper: s.Kube.RESTMapper(),
		DefaultNamespaces: map[string]cache.Config{s.namespace: {}}, DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return err
	}
	claims, err := s.watched.GetInformer(ctx, &extensions.SandboxClaim{})
	if err != nil {
		return err
	}
	s.claimer = &load.Claimer{Kube: s.Kube, Namespace: s.namespace, Timeout: s.options.ClaimTimeout, Floor: s.options.Floor}
	if err := s.claimer.Listen(claims); err != nil {
		return err
	}
	go func() { _ = s.watched.Start(ctx) }() // It fails only if started twice.
	return await(ctx, "the watch on claims and the namespace's service account", 100*time.Millisecond, func(ctx context.Context) (bool, error) {
		if s.options.Floor {
			return claims.HasSynced(), nil
		}
		// The API server refuses pods until the default service account exists, and controllers would then back off.
		err := s.Kube.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: "default"}, &corev1.ServiceAccount{})
		return err == nil && claims.HasSynced(), client.IgnoreNotFound(err)
	})
}

// close deletes the namespace and waits until it is gone, so that the deletion does not slow the next run.
func (s *stage) close(ctx context.Context) error {
	if s.namespace == "" || s.options.Keep {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
	if err := s.Kube.Delete(ctx, namespace); err != nil {
		return fmt.Errorf("delete the namespace %s: %w", s.namespace, err)
	}
	return await(ctx, "the namespace "+s.namespace+" to go", time.Second, func(ctx context.Context) (bool, error) {
		return apierrors.IsNotFound(s.Kube.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)), nil
	})
}

// rest waits until the pool is full, and then for up to about a minute until writes have stopped. It returns the API
// server's count of writes, or NaN if that can't be read or keeps rising, as on a cluster that others use.
func (s *stage) rest(ctx context.Context) (float64, error) {
	before := math.NaN()
	for range 30 {
		if err := s.awaitFull(ctx); err != nil {
			return 0, err
		}
		writes, err := s.Writes(ctx)
		if err == nil && writes == before {
			return writes, nil
		}
		time.Sleep(calm)
		if err != nil {
			break
		}
		before = writes
	}
	return math.NaN(), ctx.Err()
}

// claims sends warm claims in an open loop.
func (s *stage) claims(ctx context.Context, count int, gap time.Duration) []load.Sample {
	return load.OpenLoop(ctx, count, gap, func(due time.Time) load.Sample { return s.claimer.Claim(ctx, warmPool, due) })
}

func (s *stage) summary(samples []load.Sample) report.Run {
	if err := load.FirstError(samples); err != nil {
		s.note("the first failure: " + err.Error())
	}
	return load.Summary(samples, s.options.ClaimTimeout)
}

// awaitPromptly polls every 10 ms, for steps that are timed. done should read only the watch cache, so that the polling
// puts no load on the API server.
func (s *stage) awaitPromptly(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	ctx, cancel := context.WithTimeout(ctx, s.options.ClaimTimeout)
	defer cancel()
	return await(ctx, what, 10*time.Millisecond, done)
}

func await(ctx context.Context, what string, interval time.Duration, done wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, interval, patience, true, done); err != nil {
		return fmt.Errorf("wait for %s: %w", what, err)
	}
	return nil
}
