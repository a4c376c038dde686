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
	"github.com/paddock-sandbox/paddock/internal/runtime/tracing"
)

const maxForks = 100

// NoTTL, as a fork's TTL, lets the fork stay although its source has one.
const NoTTL time.Duration = -1

// ForkOptions says which snapshot to start from, and what the forks get.
type ForkOptions struct {
	// Namespace holds the snapshot and the forks. It has the same default as in ClaimOptions.
	Namespace string
	// Snapshot names a SandboxSnapshot.
	Snapshot string
	// Lease is as in ClaimOptions. A fork of a Sandbox that had no claim has none.
	Lease time.Duration
	// TTL is as in ClaimOptions, and counts from the fork's start. Forks of a sandbox get its TTL by default. A snapshot has none.
	TTL time.Duration
	// Labels are as in ClaimOptions. Forks inherit none, so that what selects the source does not take them too.
	Labels map[string]string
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
	if err := opts.check(n); err != nil {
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
	return c.startForks(ctx, snapshot, n, opts)
}

// Fork starts n copies of the sandbox as it is now, through a snapshot that it deletes afterwards. They get the same
// TTL and the same lease, which for a sandbox from Attach is none. It returns all of them or none, and the caller must
// Release each. It waits for three minutes if ctx has no deadline, and fails as Snapshot and Client.Fork do.
func (s *Sandbox) Fork(ctx context.Context, n int) ([]*Sandbox, error) {
	return s.ForkWith(ctx, ForkOptions{}, n)
}

// ForkWith is Fork with labels, or with another lease or TTL. The options must name no namespace and no snapshot.
func (s *Sandbox) ForkWith(ctx context.Context, opts ForkOptions, n int) ([]*Sandbox, error) {
	if opts.Namespace != "" || opts.Snapshot != "" {
		return nil, errors.New("a sandbox's forks start beside it, from a new snapshot; leave Namespace and Snapshot empty, or call Client.Fork")
	}
	if err := opts.check(n); err != nil {
		return nil, err
	}
	if opts.Lease <= 0 { // A TTL would take the place of the lease that was asked for.
		opts.TTL = cmp.Or(opts.TTL, s.ttl)
	}
	opts.Lease = cmp.Or(opts.Lease, s.lease)
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	snapshot, err := s.save(ctx, "", true)
	if err != nil {
		return nil, err
	}
	// If this fails, the snapshot still goes with its owner. That is no reason to give up the forks.
	defer func() { _ = s.client.snapshots.delete(ctx, s.namespace, snapshot.Name, snapshot.UID) }()
	return s.client.startForks(ctx, snapshot, n, opts)
}

func (o ForkOptions) check(n int) error {
	if n < 1 || n > maxForks {
		return fmt.Errorf("the number of forks must be from 1 to %d, not %d", maxForks, n)
	}
	if o.TTL < 0 && o.TTL != NoTTL {
		return errors.New("ForkOptions.TTL must be NoTTL, or not negative")
	}
	return cmp.Or(checkLease(o.Lease), checkLabels(o.Labels))
}

func (c *Client) startForks(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot, n int, opts ForkOptions) ([]*Sandbox, error) {
	if snapshot.Status.Origin.Fork == nil {
		return nil, &ForkError{Namespace: snapshot.Namespace, Snapshot: snapshot.Name, Status: ClaimStatus{
			Reason: api.ReasonSnapshotUnavailable, Message: "it holds a sleeping sandbox, for that sandbox alone; fork the sandbox instead",
		}}
	}
	c.transport.Prepare()
	creator := c.identity.ask(ctx)
	opts.TTL = max(opts.TTL, 0)
	if snapshot.Status.Origin.Fork.Claimed {
		var err error
		if opts.Lease, err = c.chooseLease(ctx, snapshot.Namespace, opts.Lease, opts.TTL); err != nil {
			return nil, &ForkError{Namespace: snapshot.Namespace, Snapshot: snapshot.Name, Err: err}
		}
	}
	forks := make([]*Sandbox, n)
	group, ctx := errgroup.WithContext(ctx)
	for i := range forks {
		group.Go(func() (err error) {
			wait := forkWait{readyWait{progress: opts.Progress}, snapshot.Status.Origin.Contents.HasMemory()}
			if forks[i], err = c.startFork(ctx, snapshot, opts, creator(), &wait); err == nil {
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
func (c *Client) startFork(
	ctx context.Context, snapshot *v1alpha1.SandboxSnapshot, opts ForkOptions, creator string, wait *forkWait,
) (*Sandbox, error) {
	source := snapshot.Status.Origin.Fork
	named := metav1.ObjectMeta{
		Namespace: snapshot.Namespace, Name: "fork-" + rand.String(12),
		Labels: newLabels(opts.Labels), Annotations: map[string]string{},
	}
	if !source.Claimed {
		maps.Copy(named.Annotations, source.Annotations)
		// For a claim's fork, the controller puts these on the Sandbox.
		named.Annotations[api.AnnotationForkedFrom] = snapshot.Spec.SandboxName
		named.Labels[api.LabelForkedFromUID] = string(snapshot.Status.Origin.SandboxUID)
	}
	named.Annotations[api.AnnotationSnapshot] = snapshot.Name
	setCreator(&named, creator)
	tracing.Annotate(ctx, &named)

	fork := c.newHandle(named.Namespace, opts.Lease, opts.TTL)
	fork.name, fork.filesOnly = named.Name, !snapshot.Status.Origin.Contents.HasMemory()
	var created bool
	var err error
	if source.Claimed {
		fork.claim = named.Name
		claim := &extensions.SandboxClaim{ObjectMeta: named}
		claim.Spec.SandboxTemplateRef.Name = source.Annotations[api.AnnotationTemplate]
		created, err = followCreated(ctx, c.claims, claim, c.createClaim(ctx, claim, opts.Lease, opts.TTL), func(now *extensions.SandboxClaim) (bool, error) {
			fork.name = now.Status.Sandbox.Name
			return wait.observe(now.Status.Conditions)
		})
		fork.uid = claim.UID
	} else {
		sandbox := &agents.Sandbox{ObjectMeta: named}
		sandbox.Spec.PodTemplate = *source.PodTemplate.DeepCopy() // The reply is decoded into it.
		if opts.TTL > 0 {
			sandbox.Spec.ShutdownTime, sandbox.Spec.ShutdownPolicy = new(metav1.NewTime(c.leases.fromNow(opts.TTL))), agents.Delete
		}
		err = c.identity.create(ctx, &sandbox.ObjectMeta, func() error { return c.sandboxes.create(ctx, sandbox) })
		created, err = followCreated(ctx, c.sandboxes, sandbox, err, func(now *agents.Sandbox) (bool, error) { return wait.observe(now.Status.Conditions) })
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
