package client

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

// ClaimStatus says why a claim is not ready.
type ClaimStatus struct {
	// Reason is that of the claim's Ready condition; package api lists them.
	Reason  string
	Message string
}

// finalReasons are those that waiting won't mend.
var finalReasons = []string{
	api.ReasonTemplateNotFound, api.ReasonWarmPoolNotFound, api.ReasonInvalidMetadata,
	api.ReasonEnvVarsInjectionRejected, api.ReasonVolumeClaimTemplatesError, api.ReasonInvalidConfiguration,
	api.ReasonClaimExpired, api.ReasonSandboxExpired, api.ReasonPodSucceeded, api.ReasonPodFailed,
}

var (
	errFinalStatus  = errors.New("the claim's status is final")
	errClaimDeleted = errors.New("someone deleted the claim")
)

// claimWait follows one claim and remembers its last status.
type claimWait struct {
	kube     rest.Interface
	progress func(ClaimStatus)
	status   ClaimStatus
}

// untilReady returns the name of the new claim's sandbox.
func (w *claimWait) untilReady(ctx context.Context, claim *extensions.SandboxClaim) (string, error) {
	version := claim.ResourceVersion
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		if name, err := w.watch(ctx, claim, version); name != "" || err != nil {
			return name, err
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(pause):
		}
		// A watch from no version opens with the present state, so it can't be too
		// old. It says nothing of a claim that has gone, which takes a read.
		version = ""
		if err := w.kube.Get().Namespace(claim.Namespace).Resource(claimsResource).Name(claim.Name).Do(ctx).Error(); apierrors.IsNotFound(err) {
			return "", errClaimDeleted
		}
	}
}

// watch returns neither a name nor an error if it should be tried again.
func (w *claimWait) watch(ctx context.Context, claim *extensions.SandboxClaim, version string) (string, error) {
	watcher, err := w.kube.Get().Namespace(claim.Namespace).Resource(claimsResource).
		Param("watch", "true").Param("fieldSelector", "metadata.name="+claim.Name).Param("resourceVersion", version).
		Watch(ctx)
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return "", err
	}
	if err != nil {
		return "", nil
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		current, ok := event.Object.(*extensions.SandboxClaim)
		if !ok {
			break
		}
		if event.Type == watch.Deleted || current.DeletionTimestamp != nil {
			return "", errClaimDeleted
		}
		if name, err := w.observe(current.Status); name != "" || err != nil {
			return name, err
		}
	}
	return "", nil
}

func (w *claimWait) observe(status extensions.SandboxClaimStatus) (string, error) {
	ready := meta.FindStatusCondition(status.Conditions, api.ConditionReady)
	if ready == nil {
		return "", nil
	}
	if ready.Status == metav1.ConditionTrue {
		return status.Sandbox.Name, nil
	}
	now := ClaimStatus{Reason: ready.Reason, Message: ready.Message}
	if stuck := meta.FindStatusCondition(status.Conditions, api.ConditionStuck); stuck != nil && !strings.Contains(now.Message, stuck.Message) {
		now.Message = strings.TrimPrefix(now.Message+"; "+stuck.Message, "; ")
	}
	if now != w.status && w.progress != nil {
		w.progress(now)
	}
	w.status = now
	if slices.Contains(finalReasons, now.Reason) {
		return "", errFinalStatus
	}
	return "", nil
}
