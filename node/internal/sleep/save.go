package sleep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/role"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/saved"
)

// save answers one request. A sleeping sandbox is paused first and stays so, so it can do nothing that its snapshot lacks.
// The answer is a conditional write: if the controller has given up meanwhile, it fails, and tidying resumes the sandbox.
func (a *Agent) save(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var snapshot v1alpha1.SandboxSnapshot
	// The cache may not show an answer that has been given.
	for _, reader := range []client.Reader{a.cached, a.live} {
		snapshot = v1alpha1.SandboxSnapshot{}
		if err := reader.Get(ctx, request.NamespacedName, &snapshot); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		if snapshot.Status.Origin.NodeName != a.Node || readiness(&snapshot) != metav1.ConditionUnknown {
			if readiness(&snapshot) == metav1.ConditionFalse {
				a.tidySoon()
			}
			return reconcile.Result{}, nil
		}
	}
	origin := snapshot.Status.Origin
	var pod corev1.Pod
	if err := a.live.Get(ctx, client.ObjectKey{Namespace: snapshot.Namespace, Name: origin.PodName}, &pod); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	// Deletions do not cut this short: the sandbox would go on writing, with nobody to watch the limit.
	for _, uid := range []string{string(origin.PodUID), string(snapshot.UID)} {
		_, end, other := a.work.try(ctx, uid)
		if other != nil {
			return reconcile.Result{RequeueAfter: turnRetry}, nil
		}
		defer a.tidySoon()
		defer end()
	}

	began := time.Now()
	manifest, digest, err := a.capture(ctx, &snapshot, &pod)
	if ctx.Err() != nil {
		return reconcile.Result{}, nil // The next agent starts over.
	}
	a.metrics.observe("save", began, err)
	if err != nil {
		if err := a.release(ctx, origin.PodUID, string(snapshot.UID)); err != nil {
			return reconcile.Result{}, err
		}
		setCondition(&snapshot, api.ConditionReady, metav1.ConditionFalse, api.ReasonSaveFailed, fmt.Sprintf("Node %q could not save the sandbox: %v.", a.Node, err))
	} else {
		snapshot.Status.SizeBytes, snapshot.Status.Digest = manifest.Size(), digest
		setCondition(&snapshot, api.ConditionReady, metav1.ConditionTrue, api.ReasonSaved, "The sandbox is saved.")
		if a.Store != nil {
			setCondition(&snapshot, v1alpha1.ConditionStored, metav1.ConditionFalse, v1alpha1.ReasonUploading, "")
		}
	}
	if err = a.cached.Status().Update(ctx, &snapshot); apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// capture puts a snapshot's files in their folder, unless an earlier try has.
func (a *Agent) capture(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot, pod *corev1.Pod) (saved.Manifest, string, error) {
	origin, folder := snapshot.Status.Origin, a.folder(string(snapshot.UID))
	owner := role.Sandbox(pod)
	if pod.UID != origin.PodUID || pod.Spec.NodeName != a.Node || owner == nil || owner.UID != origin.SandboxUID || len(pod.Status.ContainerStatuses) != 1 {
		return saved.Manifest{}, "", errors.New("its pod is gone")
	}
	files := sleepwire.PodIn(a.StateDir, string(pod.UID))
	hold, _ := files.Hold.Read()
	if manifest, digest, err := saved.Read(folder); err == nil && (!origin.Sleep || hold.UID == string(snapshot.UID)) {
		return manifest, digest, nil
	}
	sandbox, err := files.Sandbox.Read()
	if errors.Is(err, fs.ErrNotExist) {
		return saved.Manifest{}, "", errors.New("the pod was not started through paddock-wrapper. Set binary_name in the gVisor shim's config, or remove the node's label " + api.LabelMemorySleep)
	}
	program, digestErr := a.Runtime.Digest()
	draft := folder + draftSuffix
	defer os.RemoveAll(draft)
	if err := errors.Join(err, digestErr, os.RemoveAll(folder), os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return saved.Manifest{}, "", err
	}
	if err := cmp.Or(a.checkShare(ctx, snapshot.Namespace), a.Limits.check(draft)); err != nil {
		return saved.Manifest{}, "", err
	}
	if origin.Sleep {
		if err := files.Hold.Write(sleepwire.Hold{Namespace: snapshot.Namespace, Name: snapshot.Name, UID: string(snapshot.UID)}); err != nil {
			return saved.Manifest{}, "", err
		}
		if err := a.Runtime.SetPaused(ctx, sandbox.ID, true); err != nil {
			return saved.Manifest{}, "", err
		}
	}
	if err := a.Limits.enforce(draft, func() error { return a.Runtime.Checkpoint(ctx, sandbox.ID, draft) }); err != nil {
		return saved.Manifest{}, "", err
	}
	manifest, digest, err := saved.Seal(draft, saved.Manifest{Identity: identityOf(snapshot), Runsc: program, ImageID: pod.Status.ContainerStatuses[0].ImageID})
	if err == nil {
		err = os.Rename(draft, folder)
	}
	return manifest, digest, err
}

// release lets a pod run again if it is held for the given snapshot. The caller has the pod's turn.
func (a *Agent) release(ctx context.Context, pod types.UID, snapshotUID string) error {
	files := sleepwire.PodIn(a.StateDir, string(pod))
	if hold, err := files.Hold.Read(); err != nil || hold.UID != snapshotUID {
		return nil
	}
	// First, so that what was saved can never pass for the present.
	if err := os.RemoveAll(a.folder(snapshotUID)); err != nil {
		return err
	}
	if sandbox, err := files.Sandbox.Read(); err == nil && a.Runtime.Answers(sandbox.ID) {
		if err := a.Runtime.SetPaused(ctx, sandbox.ID, false); err != nil {
			return err
		}
	}
	return files.Hold.Remove()
}
