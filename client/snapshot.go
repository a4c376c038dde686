package client

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Snapshot is a saved sandbox, in that sandbox's namespace.
type Snapshot struct {
	// Name is the name of the SandboxSnapshot.
	Name      string
	SizeBytes int64
	// FilesOnly is true if the sandbox's memory could not be saved, so that forks start with its files and no processes.
	FilesOnly bool
}

// Snapshot saves the sandbox's files and, where it has memory sleep, its processes. It leaves it running.
// It wakes a sleeping sandbox first. An empty name gets a random one. The snapshot
// stays until its SandboxSnapshot is deleted. The call waits for three minutes if
// ctx has no deadline. A refusal or a failed save is a *SaveError.
func (s *Sandbox) Snapshot(ctx context.Context, name string) (Snapshot, error) {
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	saved, err := s.save(ctx, name, false)
	if err != nil {
		return Snapshot{}, err
	}
	filesOnly := !saved.Status.Origin.Contents.HasMemory()
	return Snapshot{Name: saved.Name, SizeBytes: saved.Status.SizeBytes, FilesOnly: filesOnly}, nil
}

// save leaves no object behind if it fails. A temporary snapshot goes with the sandbox, should the caller die.
func (s *Sandbox) save(ctx context.Context, name string, temporary bool) (saved *v1alpha1.SandboxSnapshot, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("snapshot sandbox %s: %w", s.displayName(), err)
		}
	}()
	source, err := s.awake(ctx)
	if err != nil {
		return nil, err
	}
	snapshot := &v1alpha1.SandboxSnapshot{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name},
		Spec:       v1alpha1.SandboxSnapshotSpec{SandboxName: s.name},
	}
	if name == "" {
		snapshot.Name = "snapshot-" + rand.String(12)
	}
	if temporary {
		snapshot.OwnerReferences = []metav1.OwnerReference{{APIVersion: agents.GroupVersion.String(), Kind: "Sandbox", Name: source.Name, UID: source.UID}}
	}
	snapshots := s.client.snapshots
	switch err := snapshots.create(ctx, snapshot); {
	case err == nil:
	case isUnknownKind(err):
		return nil, fmt.Errorf("this cluster has no SandboxSnapshot API; upgrade Paddock's chart: %w", err)
	case apierrors.IsAlreadyExists(err):
		return nil, fmt.Errorf("%w; choose another name, or delete that one", err)
	case name == "" && mayHaveSucceeded(err): // A name of the caller's may be an older snapshot's.
		return nil, errors.Join(err, snapshots.delete(ctx, s.namespace, snapshot.Name, snapshot.UID))
	default:
		return nil, err
	}
	saved, err = s.client.untilSaved(ctx, snapshot)
	if uid := saved.Status.Origin.SandboxUID; uid != "" && uid != source.UID {
		err = ErrGone // A snapshot names its sandbox, and the name has just changed hands.
	}
	if err != nil {
		return nil, errors.Join(err, snapshots.delete(ctx, s.namespace, snapshot.Name, snapshot.UID))
	}
	return saved, nil
}

// awake returns the Sandbox, running and with a whole idle timeout ahead of it.
func (s *Sandbox) awake(ctx context.Context) (*agents.Sandbox, error) {
	sandbox, err := s.untilRunning(ctx)
	if err == nil {
		err = s.losses.report(routerwire.LossOf(sandbox.Status.Conditions))
	}
	if err == nil && sandbox.Annotations[api.AnnotationIdleTimeout] != "" {
		err = s.wake(ctx)
	}
	return sandbox, err
}

func (c *Client) untilSaved(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot) (*v1alpha1.SandboxSnapshot, error) {
	observe := func(now *v1alpha1.SandboxSnapshot) (bool, error) {
		snapshot = now
		ready := meta.FindStatusCondition(now.Status.Conditions, api.ConditionReady)
		if ready != nil && ready.Status == metav1.ConditionFalse {
			return false, &SaveError{Reason: ready.Reason, Message: ready.Message}
		}
		return ready != nil && ready.Status == metav1.ConditionTrue, nil
	}
	saved, err := observe(snapshot)
	if !saved && err == nil {
		err = c.snapshots.follow(ctx, snapshot.Namespace, snapshot.Name, snapshot.ResourceVersion, observe)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it was not saved in time; check that Paddock's controller and node agent are running: %w", err)
	}
	return snapshot, err
}
