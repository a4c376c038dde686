package e2b

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

// annotationRecord holds a claim's record, as JSON.
const annotationRecord = api.PaddockPrefix + "e2b"

// record holds the state of an E2B sandbox that a claim has no field for. It never holds environment variables, since
// anyone who can list claims can read it.
type record struct {
	Template string            `json:"template"`
	Size     size              `json:"size"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Started is exact, unlike the claim's own time, so that lists keep their order.
	Started time.Time `json:"started"`
	// End is when the sandbox is to be killed or paused. Once it is paused, it is when that happened.
	End time.Time `json:"end"`
	// Timeout is the lifetime that was last asked for, in seconds, which an automatic resume gives again.
	Timeout    int64 `json:"timeout"`
	AutoPause  bool  `json:"autoPause,omitempty"`
	AutoResume bool  `json:"autoResume,omitempty"`
	// Changing is set while a pause or a resume is in progress. It stays set on a sandbox that fails to wake.
	Changing bool `json:"changing,omitempty"`
	// Retention is how many seconds it is kept while paused. Nil means until it is killed.
	Retention *int64 `json:"retention,omitempty"`
	// Previews holds the preview options of the create call.
	Previews previewOptions `json:"previews,omitzero"`
	// Helper is true of a sandbox that the router has started for itself.
	Helper bool `json:"helper,omitempty"`
	// Request is a keyed digest of the create call, if that had an idempotency key.
	Request string `json:"request,omitempty"`
	// ToldLoss is the time of the latest loss that a caller has been told of.
	ToldLoss time.Time `json:"toldLoss,omitzero"`
}

// sandbox is a claim with its record.
type sandbox struct {
	*extensions.SandboxClaim
	record
}

func sandboxOf(claim *extensions.SandboxClaim) *sandbox {
	s := &sandbox{SandboxClaim: claim.DeepCopy()}
	_ = json.Unmarshal([]byte(claim.Annotations[annotationRecord]), &s.record) // One that someone has spoilt can still be killed.
	return s
}

func (s *sandbox) id() string { return idOf(s.SandboxClaim) }

func (s *sandbox) paused() bool { return isPaused(s.SandboxClaim) }

// stopped reports whether the sandbox is paused, pausing or resuming. It must not get a deadline then, which could kill
// it with its files.
func (s *sandbox) stopped() bool { return s.paused() || s.Changing }

// isPaused is false of a sandbox that is only asleep, which any request wakes.
func isPaused(claim *extensions.SandboxClaim) bool {
	phase := api.PhaseOf(claim.Status.Conditions)
	return phase == api.PhaseSuspending || phase == api.PhaseSuspended
}

// ended reports whether a claim is being deleted or has expired, even if the controller has not acted on that yet.
func ended(claim *extensions.SandboxClaim) bool {
	lifecycle := claim.Spec.Lifecycle
	return claim.DeletionTimestamp != nil || api.PhaseOf(claim.Status.Conditions) == api.PhaseExpired ||
		(lifecycle != nil && lifecycle.ShutdownTime != nil && !time.Now().Before(lifecycle.ShutdownTime.Time))
}

// runFor gives the sandbox so many seconds from now, after which it is killed or paused.
func (s *sandbox) runFor(seconds int64) {
	s.Changing, s.Timeout, s.End = false, seconds, time.Now().UTC().Add(time.Duration(seconds)*time.Second)
	if s.AutoPause {
		s.pauseAt(s.End)
	} else {
		s.killAt(s.End)
	}
}

// beginChange lifts the deadline. If the change is never finished, the sandbox ends up paused.
func (s *sandbox) beginChange() {
	s.Changing = true
	s.pauseAt(time.Now().Add(patience))
}

func (s *sandbox) killAt(at time.Time) {
	delete(s.Annotations, api.AnnotationSuspendAt)
	s.setShutdown(&at)
}

// pauseAt asks the controller to suspend the sandbox at a time, so that the pause does not depend on the router.
func (s *sandbox) pauseAt(at time.Time) {
	metav1.SetMetaDataAnnotation(&s.ObjectMeta, api.AnnotationSuspendAt, at.UTC().Format(time.RFC3339Nano))
	s.retainFrom(at)
}

func (s *sandbox) retainFrom(paused time.Time) {
	if s.Retention == nil {
		s.setShutdown(nil)
	} else {
		s.setShutdown(new(paused.Add(time.Duration(*s.Retention) * time.Second)))
	}
}

// setShutdown rounds up, since a claim's time has whole seconds and must not come early.
func (s *sandbox) setShutdown(at *time.Time) {
	s.Spec.Lifecycle = &extensions.Lifecycle{ShutdownPolicy: extensions.ShutdownDelete}
	if at != nil {
		s.Spec.Lifecycle.ShutdownTime = new(metav1.NewTime(at.Add(time.Second - 1).Truncate(time.Second)))
	}
}

// claim returns the claim with the record written into it.
func (s *sandbox) claim() *extensions.SandboxClaim {
	text, _ := json.Marshal(s.record) // It has nothing that cannot be encoded.
	metav1.SetMetaDataAnnotation(&s.ObjectMeta, annotationRecord, string(text))
	return s.SandboxClaim
}

// all reads a namespace's sandboxes from the API server, so that a caller sees what it has just done through any replica.
func (a *API) all(ctx context.Context, namespace string) ([]extensions.SandboxClaim, error) {
	var claims extensions.SandboxClaimList
	err := a.kube.List(ctx, &claims, kubeclient.InNamespace(namespace), kubeclient.HasLabels{api.LabelKey})
	return slices.DeleteFunc(claims.Items, func(claim extensions.SandboxClaim) bool { return ended(&claim) }), err
}

// lookUp returns a sandbox from the cache or, if it is not there, from the API server.
func (a *API) lookUp(ctx context.Context, namespace, id string) (*sandbox, error) {
	if claim := a.claims.get(namespace, id); claim != nil {
		return sandboxOf(claim), nil
	}
	claims, err := a.all(ctx, namespace)
	if err != nil {
		return nil, err
	}
	for i := range claims {
		if idOf(&claims[i]) == id {
			return sandboxOf(&claims[i]), nil
		}
	}
	return nil, errNotFound
}

// find returns the sandbox that a call names, as it is now.
func (a *API) find(c *call) (*sandbox, error) {
	s, err := a.lookUp(c.Context(), c.key.Namespace, c.PathValue("id"))
	if err != nil {
		return nil, err
	}
	c.entry.Sandbox, c.entry.UID = s.Name, string(s.UID)
	return s, a.reread(c.Context(), s)
}

func (a *API) reread(ctx context.Context, s *sandbox) error {
	var claim extensions.SandboxClaim
	err := a.kube.Get(ctx, kubeclient.ObjectKeyFromObject(s.SandboxClaim), &claim)
	if apierrors.IsNotFound(err) || (err == nil && (claim.UID != s.UID || ended(&claim))) {
		return errNotFound
	} else if err == nil {
		*s = *sandboxOf(&claim)
	}
	return err
}

// The controller writes a claim several times as it starts or stops, and many callers may change one at once.
var conflictBackoff = wait.Backoff{Steps: 12, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1}

// update applies a change to a sandbox, again from its latest state if someone else has written first.
func (a *API) update(ctx context.Context, s *sandbox, change func()) error {
	return retry.RetryOnConflict(conflictBackoff, func() error {
		before := s.DeepCopy()
		change()
		err := a.kube.Patch(ctx, s.claim(), kubeclient.MergeFromWithOptions(before, kubeclient.MergeFromWithOptimisticLock{}))
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			if gone := a.reread(ctx, s); gone != nil {
				return gone
			}
		}
		return err
	})
}

// remove deletes an object. It works even if ctx has ended, since it also cleans up after a caller who has left.
func (a *API) remove(ctx context.Context, object kubeclient.Object) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	err := a.kube.Delete(ctx, object, kubeclient.Preconditions{UID: new(object.GetUID())})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return errNotFound
	}
	return err
}
