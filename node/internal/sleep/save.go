package sleep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

const (
	// One namespace may use at most half of the workers. Urgent saves have a separate set of workers.
	savesPerNamespace, urgentSavesPerNamespace = 4, 8
	// saveTimeout is shorter than the controller's timeout, so that the user sees the node's more specific error.
	saveTimeout = 9 * time.Minute
)

// save takes the snapshot that the controller has asked for. A sandbox that is going to sleep is stopped first and
// stays stopped, so it cannot change after the snapshot. The result is a conditional status write. If the controller
// has given up in the meantime, that write fails and keepTidy resumes the sandbox.
func (a *Agent) save(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var cached, snapshot v1alpha1.SandboxSnapshot
	if err := a.cached.Get(ctx, request.NamespacedName, &cached); err != nil || !a.isAskedFor(&cached) {
		if readiness(&cached) == metav1.ConditionFalse {
			a.tidySoon()
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	turn, end, ok := a.turnToSave(ctx, &cached)
	if !ok {
		return reconcile.Result{RequeueAfter: turnRetry}, nil
	}
	defer a.tidySoon()
	defer a.toTidy.Add(string(cached.UID))
	defer end()
	// Read live, because the cache may not show that this snapshot has already been saved.
	if err := a.live.Get(ctx, request.NamespacedName, &snapshot); err != nil || snapshot.UID != cached.UID || !a.isAskedFor(&snapshot) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var pod corev1.Pod
	podKey := client.ObjectKey{Namespace: snapshot.Namespace, Name: snapshot.Status.Origin.PodName}
	if err := a.live.Get(ctx, podKey, &pod); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}

	began := time.Now()
	manifest, digest, err := a.capture(turn, &snapshot, &pod)
	if turn.Err() != nil {
		return reconcile.Result{RequeueAfter: turnRetry}, nil // Either the next pass or the next agent starts over.
	}
	if a.metrics.observe("save", began, err); err == nil {
		a.noteSaved(&snapshot, manifest, digest)
	} else {
		if err := a.release(ctx, &pod, string(snapshot.UID)); err != nil {
			slog.Error("cannot let a sandbox go on; will try again", "pod", client.ObjectKeyFromObject(&pod), "error", err)
		}
		setCondition(&snapshot, api.ConditionReady, metav1.ConditionFalse, api.ReasonSaveFailed,
			fmt.Sprintf("Node %q could not save the sandbox: %v.", a.Node, err))
	}
	if err = a.cached.Status().Update(ctx, &snapshot); apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func (a *Agent) isAskedFor(snapshot *v1alpha1.SandboxSnapshot) bool {
	return snapshot.Status.Origin.NodeName == a.Node && readiness(snapshot) == metav1.ConditionUnknown
}

// turnToSave takes the locks of the pod and the snapshot, and one of the namespace's save slots, without waiting. The
// returned context ends if the pod or the snapshot is deleted.
func (a *Agent) turnToSave(ctx context.Context, snapshot *v1alpha1.SandboxSnapshot) (turn context.Context, end func(), ok bool) {
	jobs := []string{string(snapshot.Status.Origin.PodUID), string(snapshot.UID)}
	kind, places := "save", savesPerNamespace
	if isUrgent(snapshot) {
		kind, places = "urgent save", urgentSavesPerNamespace
	}
	for place := 0; place < places && !ok; place++ {
		turn, end, ok = a.work.tryAll(ctx, jobs[0], jobs[1], fmt.Sprintf("%s %d in %s", kind, place, snapshot.Namespace))
	}
	return turn, end, ok
}

func (a *Agent) noteSaved(snapshot *v1alpha1.SandboxSnapshot, manifest snapshotdir.Manifest, digest string) {
	status, message := &snapshot.Status, "The sandbox is saved."
	status.SizeBytes, status.Digest, status.Missing = manifest.Size(), digest, manifest.Missing
	status.Image, status.Runtime = manifest.ImageID, v1alpha1.RestoreRuntime{Runsc: manifest.Runsc, CPU: manifest.CPU}
	if manifest.Processes {
		message += sleepwire.ProcessesWereRunning
	}
	setCondition(snapshot, api.ConditionReady, metav1.ConditionTrue, api.ReasonSaved, message)
	if a.Store != nil {
		setCondition(snapshot, v1alpha1.ConditionStored, metav1.ConditionFalse, v1alpha1.ReasonUploading, "")
	}
}

// draft is a snapshot that is being written.
type draft struct {
	dir      string
	limits   Limits
	pod      *corev1.Pod
	hold     sleepwire.Hold
	manifest snapshotdir.Manifest
	// lastChance means that the pod will be stopped even if the save fails, so a partial save is better than none.
	lastChance bool
	// quarantined means that the pod runs hostile code until it is stopped.
	quarantined bool
}

// capture puts a snapshot's files in their folder, unless an earlier try has.
func (a *Agent) capture(
	ctx context.Context, snapshot *v1alpha1.SandboxSnapshot, pod *corev1.Pod,
) (snapshotdir.Manifest, string, error) {
	origin, id := snapshot.Status.Origin, identityOf(snapshot)
	owner := ownership.Sandbox(pod)
	if pod.UID != origin.PodUID || pod.Spec.NodeName != a.Node || owner == nil || owner.UID != origin.SandboxUID {
		return snapshotdir.Manifest{}, "", errors.New("its pod is gone")
	}
	// A sleep keeps the pod stopped, so it can take over an alert's hold whatever the response to the alert is.
	hold, held := holdOf(a.filesOf(pod))
	if hold.UID != alertHold || !origin.Sleep {
		if err := a.releaseStale(ctx, pod); err != nil {
			return snapshotdir.Manifest{}, "", err
		}
		hold, held = holdOf(a.filesOf(pod))
	}
	takesOver := hold.UID == alertHold && origin.Sleep
	folder := a.folder(id.UID)
	if manifest, digest, err := snapshotdir.Read(folder); err == nil && (!origin.Sleep || hold.UID == id.UID) {
		return manifest, digest, nil
	}
	if held && hold.UID != id.UID && !takesOver {
		return snapshotdir.Manifest{}, "", errors.New("it is being stopped. Wake it, and create another snapshot")
	}
	d := &draft{
		dir: folder + draftSuffix, limits: a.Limits, pod: pod,
		hold:     sleepwire.Hold{Namespace: id.Namespace, Name: id.Name, UID: id.UID, Brief: !origin.Sleep},
		manifest: snapshotdir.Manifest{Identity: id, ImageID: mainContainer(pod).ImageID, Paths: keptPaths(pod)},
	}
	if isUrgent(snapshot) {
		d.limits, d.lastChance = a.Limits.lastResort(), true
		d.quarantined = snapshot.Annotations[sleepwire.AnnotationUrgent] == "true"
	}
	defer a.usage.measure(folder)
	defer os.RemoveAll(d.dir)
	if err := errors.Join(os.RemoveAll(folder), os.RemoveAll(d.dir), os.Mkdir(d.dir, 0o700)); err != nil {
		return snapshotdir.Manifest{}, "", err
	}
	a.usage.measure(folder)
	if err := a.fill(ctx, d, origin.Contents); err != nil {
		return snapshotdir.Manifest{}, "", err
	}
	manifest, digest, err := snapshotdir.Seal(d.dir, d.manifest)
	if err == nil {
		err = os.Rename(d.dir, folder)
	}
	if err == nil {
		err = snapshotdir.Sync(folder)
	}
	if err == nil {
		a.noteVerified(manifest, digest, snapshotdir.Whole, snapshotdir.Archives)
	}
	return manifest, digest, err
}

// fill writes a draft's files. A sandbox that keeps running after its snapshot is resumed here, before the files are
// sealed.
func (a *Agent) fill(ctx context.Context, d *draft, contents v1alpha1.SnapshotContents) error {
	err := cmp.Or(d.limits.checkShare(a.usage.ofNamespace(d.pod.Namespace)), d.limits.check(d.dir))
	if err != nil {
		return err
	}
	timed, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	if contents.HasMemory() {
		err = a.saveMemory(timed, d, contents.HasFiles())
	} else {
		err = a.saveFiles(timed, d)
	}
	if err != nil && timed.Err() != nil {
		return fmt.Errorf("it took over %.0f minutes", saveTimeout.Minutes())
	}
	if err = cmp.Or(err, d.limits.check(d.dir)); err != nil || !d.hold.Brief {
		return err
	}
	return a.release(ctx, d.pod, d.hold.UID)
}
