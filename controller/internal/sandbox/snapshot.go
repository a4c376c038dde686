package sandbox

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

const (
	specChanged       = "The sandbox's spec is not the one that was saved."
	urgentForEviction = "eviction"
)

var saveStates = map[metav1.ConditionStatus]lifecycle.SaveState{
	metav1.ConditionUnknown: lifecycle.Saving, metav1.ConditionTrue: lifecycle.Saved, metav1.ConditionFalse: lifecycle.SaveFailed,
}

func (p *pass) findSnapshot(ctx context.Context) error {
	reader := client.Reader(p.Kube)
	// A cache that lags would make a snapshot look lost.
	if reason := p.stored.Files.Reason; reason == api.ReasonSaving || reason == api.ReasonSaved || reason == api.ReasonRestoring {
		reader = p.Kube.Live
	}
	var found v1alpha1.SandboxSnapshot
	switch err := reader.Get(ctx, kubeapi.KeyInNamespace(p.sandbox, snapshot.SleepName(p.sandbox)), &found); {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case !p.owns(&found) || found.DeletionTimestamp != nil:
		return nil // Creating ours will fail, and say why.
	case p.Kube.Stale(&found):
		return errOvertaken
	}
	p.snapshot = &found
	return nil
}

func (p *pass) findFork(ctx context.Context) error {
	if p.sandbox.Annotations[api.AnnotationSnapshot] == "" || !p.stored.AwaitsFork() {
		return nil
	}
	from, err := snapshot.ToFork(ctx, p.Kube, p.sandbox, ownership.Claim(p.sandbox) != nil)
	if err == nil && from.Status.Origin.Contents.HasMemory() && (!p.hasSpecOf(from) || len(p.sandbox.Spec.VolumeClaimTemplates) > 0) {
		err = kubestatus.Problemf(api.ReasonSnapshotUnavailable,
			specChanged+" Copy status.origin.fork of SandboxSnapshot %q, or use paddock fork.", from.Name)
	}
	if p.forkProblem = kubestatus.AsProblem(err); p.forkProblem != nil {
		return nil
	}
	p.fork = from
	return err
}

func (o *observation) hasSpecOf(saved *v1alpha1.SandboxSnapshot) bool {
	return saved.Status.Origin.SpecDigest == podspec.SpecDigest(o.sandbox)
}

func (p *pass) snapshotFacts(ctx context.Context, saved *v1alpha1.SandboxSnapshot) *lifecycle.Snapshot {
	if saved == nil {
		return nil
	}
	ready, origin, pod := snapshot.Readiness(saved), saved.Status.Origin, p.pod()
	facts := &lifecycle.Snapshot{
		State: saveStates[ready.Status], Message: ready.Message, Age: p.now.Sub(ready.LastTransitionTime.Time),
		OfThisPod: pod != nil && origin.PodUID == pod.UID,
		HasMemory: origin.Contents.HasMemory(), HasFiles: origin.Contents.HasFiles(),
		EndsProcesses: strings.HasSuffix(ready.Message, sleepwire.ProcessesWereRunning),
		Missing:       saved.Status.Missing, Urgent: saved.Annotations[sleepwire.AnnotationUrgent] != "",
		Used:        origin.Contents.HasMemory() && saved.Status.UsedBy != "",
		WhyNotFiles: p.Pods.WhyNotFiles(p.sandbox),
		Leaving:     snapshot.Leaving(ctx, p.Kube, saved),
	}
	if facts.State == lifecycle.Saving {
		facts.Message = snapshot.Unanswered(saved)
	}
	if pod == nil {
		if dropped := podspec.DroppedFolders(p.sandbox, origin.Folders); len(dropped) > 0 {
			facts.Dropped = fmt.Sprintf("The podTemplate no longer keeps %.500q, so the files that were saved there at %s are lost.",
				strings.Join(dropped, ", "), ready.LastTransitionTime.UTC().Format(time.RFC3339))
		}
	}
	if snapshot.Unreachable(ctx, p.Kube, saved) {
		facts.GoneWith = saved.Status.Holder()
	}
	if facts.HasMemory && facts.State == lifecycle.Saved {
		facts.WhyNotMemory = p.whyNotMemoryOf(saved)
	}
	return facts
}

func (p *pass) whyNotMemoryOf(saved *v1alpha1.SandboxSnapshot) string {
	if why := p.Pods.WhyNotMemory(p.sandbox); why != "" {
		return why
	}
	if !p.hasSpecOf(saved) {
		return specChanged
	}
	return p.whyNoNode
}

func (p *pass) requestSave(ctx context.Context, level lifecycle.Level) error {
	request, pod := p.snapshot, p.pod()
	if request == nil {
		request = &v1alpha1.SandboxSnapshot{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: p.sandbox.Namespace, Name: snapshot.SleepName(p.sandbox),
				OwnerReferences: []metav1.OwnerReference{podspec.OwnedBy(p.sandbox)},
			},
			Spec: v1alpha1.SandboxSnapshotSpec{SandboxName: p.sandbox.Name},
		}
	}
	// The admission policy protects a snapshot as evidence if this annotation is "true", so an eviction uses another
	// value.
	if p.quarantine != nil {
		metav1.SetMetaDataAnnotation(&request.ObjectMeta, sleepwire.AnnotationUrgent, "true")
	} else if pod.DeletionTimestamp != nil {
		metav1.SetMetaDataAnnotation(&request.ObjectMeta, sleepwire.AnnotationUrgent, urgentForEviction)
	}
	err := snapshot.Request(ctx, p.Kube, request, snapshot.Order{Sandbox: p.sandbox, Pod: pod, Level: level}, p.now)
	if apierrors.IsAlreadyExists(err) {
		return kubestatus.Problemf(api.ReasonNameTaken,
			"SandboxSnapshot %q exists and is not this sandbox's. Delete it. "+
				"To see whose it is, run `kubectl describe sandboxsnapshot -n %s %[1]s`.", request.Name, p.sandbox.Namespace)
	}
	return kubestatus.Refusal("SandboxSnapshot", err)
}

func (p *pass) hurrySave(ctx context.Context) error {
	metav1.SetMetaDataAnnotation(&p.snapshot.ObjectMeta, sleepwire.AnnotationUrgent, urgentForEviction)
	return p.Kube.Save(ctx, p.snapshot)
}

// dropSnapshot fails if the node has written to the snapshot since it was read.
func (p *pass) dropSnapshot(ctx context.Context) error {
	if err := p.Kube.RemoveUnchanged(ctx, p.snapshot); err != nil {
		return err
	}
	p.Kube.SawDeleted(p.snapshot)
	p.snapshot = nil
	return nil
}
