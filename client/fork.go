package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/tracing"
)

const maxForks = 100

// ForkOptions says which snapshot to start from.
type ForkOptions struct {
	// Namespace holds the snapshot and the forks. It has the same default as in ClaimOptions.
	Namespace string
	// Snapshot names a SandboxSnapshot.
	Snapshot string
	// Lease is as in ClaimOptions. A fork of a Sandbox that had no claim has none.
	Lease time.Duration
	// Progress, if set, is called whenever a fork's reason for waiting changes. Forks call it concurrently.
	Progress func(ClaimStatus)
}

// Fork returns a new sandbox that carries on from a snapshot, which the caller must
// Release. It waits for three minutes if ctx has no deadline. A fork that doesn't
// start, or starts without all that the snapshot holds, is released and gives a *ForkError.
// If the snapshot has files only, so has the fork: see Sandbox.FilesOnly.
func (c *Client) Fork(ctx context.Context, opts ForkOptions) (*Sandbox, error) {
	forks, err := c.ForkMany(ctx, opts, 1)
	if err != nil {
		return nil, err
	}
	return forks[0], nil
}

// ForkMany is Fork for n sandboxes at once, up to 100. It returns all of them or none.
func (c *Client) ForkMany(ctx context.Context, opts ForkOptions, n int) ([]*Sandbox, error) {
	if opts.Snapshot == "" {
		return nil, errors.New("ForkOptions.Snapshot must name a SandboxSnapshot")
	}
	if err := cmp.Or(checkForkCount(n), checkLease(opts.Lease)); err != nil {
		return nil, err
	}
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	namespace := cmp.Or(opts.Namespace, c.namespace)
	snapshot, err := c.snapshots.get(ctx, namespace, opts.Snapshot)
	if err == nil {
		snapshot, err = c.untilSaved(ctx, snapshot)
	} else if apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w; see `kubectl -n %s get sandboxsnapshots`", err, namespace)
	}
	if err != nil {
		return nil, &ForkError{Namespace: namespace, Snapshot: opts.Snapshot, Err: err}
	}
	return c.startForks(ctx, snapshot, n, Sandbox{lease: opts.Lease}, opts.Progress)
}

// Fork starts n copies of the sandbox as it is now, through a snapshot that it deletes
// afterwards. They get the same lease, which for a sandbox from Attach is none. It returns all of them or none, and the caller must Release each. It
// waits for three minutes if ctx has no deadline, and fails as Snapshot and Client.Fork do.
func (s *Sandbox) Fork(ctx context.Context, n int) ([]*Sandbox, error) {
	if err := checkForkCount(n); err != nil {
		return nil, err
	}
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	snapshot, err := s.save(ctx, "", true)
	if err != nil {
		return nil, err
	}
	// If this fails, the snapshot still goes with its owner. That is no reason to give up the forks.
	defer func() { _ = s.client.snapshots.delete(ctx, s.namespace, snapshot.Name, snapshot.UID) }()
	return s.client.startForks(ctx, snapshot, n, *s, nil)
}

func checkForkCount(n int) error {
	if n < 1 || n > maxForks {
		return fmt.Errorf("the number of forks must be from 1 to %d, not %d", maxForks, n)
	}
	return nil
}

// startForks gives each fork the lease and TTL of like.
func (c *Client) startForks(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot, n int, like Sandbox, progress func(ClaimStatus)) ([]*Sandbox, error) {
	if snapshot.Status.Origin.Fork == nil {
		return nil, &ForkError{Namespace: snapshot.Namespace, Snapshot: snapshot.Name, Status: ClaimStatus{
			Reason: api.ReasonSnapshotUnavailable, Message: "it holds a sleeping sandbox, for that sandbox alone; fork the sandbox instead",
		}}
	}
	c.transport.Prepare()
	if snapshot.Status.Origin.Fork.Claimed {
		var err error
		if like.lease, err = c.chooseLease(ctx, snapshot.Namespace, like.lease, like.ttl); err != nil {
			return nil, &ForkError{Namespace: snapshot.Namespace, Snapshot: snapshot.Name, Err: err}
		}
	}
	forks := make([]*Sandbox, n)
	group, ctx := errgroup.WithContext(ctx)
	for i := range forks {
		group.Go(func() (err error) {
			wait := forkWait{readyWait{progress: progress}, snapshot.Status.Origin.Contents.HasMemory()}
			if forks[i], err = c.startFork(ctx, snapshot, like, &wait); err == nil {
				return nil
			}
			if errors.Is(err, errFinalStatus) {
				err = nil
			}
			return &ForkError{Namespace: snapshot.Namespace, Snapshot: snapshot.Name, Status: wait.status, Err: err}
		})
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, releaseAll(ctx, forks))
	}
	return forks, nil
}

// startFork returns a sandbox even with an error, if there may be something to release.
func (c *Client) startFork(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot, like Sandbox, wait *forkWait) (*Sandbox, error) {
	source := snapshot.Status.Origin.Fork
	named := metav1.ObjectMeta{
		Namespace: snapshot.Namespace, Name: "fork-" + rand.String(12),
		Labels: map[string]string{api.LabelCreatedBy: createdBy}, Annotations: map[string]string{},
	}
	if !source.Claimed {
		maps.Copy(named.Annotations, source.Annotations)
	}
	named.Annotations[api.AnnotationSnapshot] = snapshot.Name
	tracing.Annotate(ctx, &named)

	fork := c.newHandle(named.Namespace, like.lease, like.ttl)
	fork.name, fork.filesOnly = named.Name, !snapshot.Status.Origin.Contents.HasMemory()
	var created bool
	var err error
	if source.Claimed {
		fork.claim = named.Name
		claim := &extensions.SandboxClaim{ObjectMeta: named}
		claim.Spec.SandboxTemplateRef.Name = source.Annotations[api.AnnotationTemplate]
		created, err = followCreated(ctx, c.claims, claim, c.createClaim(ctx, claim, like.lease, like.ttl), func(now *extensions.SandboxClaim) (bool, error) {
			fork.name = now.Status.Sandbox.Name
			return wait.observe(now.Status.Conditions)
		})
		fork.uid = claim.UID
	} else {
		sandbox := &agents.Sandbox{ObjectMeta: named}
		sandbox.Spec.PodTemplate = *source.PodTemplate.DeepCopy() // The reply is decoded into it.
		created, err = followCreated(ctx, c.sandboxes, sandbox, c.sandboxes.create(ctx, sandbox), func(now *agents.Sandbox) (bool, error) { return wait.observe(now.Status.Conditions) })
		fork.uid = sandbox.UID
	}
	if !created {
		return nil, err
	}
	return fork, err
}

func followCreated[T object](ctx context.Context, r resource[T], created T, createErr error, observe func(T) (bool, error)) (mayExist bool, err error) {
	if createErr != nil {
		return mayHaveSucceeded(createErr), createErr
	}
	return true, r.follow(ctx, created.GetNamespace(), created.GetName(), created.GetResourceVersion(), observe)
}

// forkWait also requires what the snapshot holds: a fork that started afresh is Ready too.
type forkWait struct {
	readyWait
	wantMemory bool
}

func (w *forkWait) observe(conditions []metav1.Condition) (bool, error) {
	ready, err := w.readyWait.observe(conditions)
	if !ready || isRestoring(conditions) {
		return false, err
	}
	if memory := memoryOf(conditions); !memory.FilesKept || (w.wantMemory && !memory.Kept) {
		w.status = ClaimStatus{Reason: memory.Reason, Message: memory.Message}
		return false, errFinalStatus
	}
	return true, nil
}

func releaseAll(ctx context.Context, sandboxes []*Sandbox) error {
	failures := make([]error, len(sandboxes))
	var group sync.WaitGroup
	for i, sandbox := range sandboxes {
		if sandbox != nil {
			group.Go(func() { failures[i] = sandbox.Release(ctx) })
		}
	}
	group.Wait()
	return errors.Join(failures...)
}
