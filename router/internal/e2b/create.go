package e2b

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/kube/volumes"
	"github.com/paddock-sandbox/paddock/internal/runtime/tracing"
	"github.com/paddock-sandbox/paddock/internal/wire/apikey"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// order describes a sandbox to start.
type order struct {
	key  *v1alpha1.SandboxKey
	from source
	// record has what the caller chose.
	record    record
	variables map[string]string
	egress    egresswire.Request
	// volumes is the value of the claim's volumes annotation.
	volumes string
	// name, if set, is the claim's.
	name string
	// idempotencyKey, if set, makes the same order again return the same sandbox.
	idempotencyKey string
}

func (a *API) create(c *call) error {
	var request createRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	previews, err := previewOptionsOf(request.Network)
	egress, egressErr := egressOf(request.Network, ptr.Deref(request.AllowInternetAccess, true))
	mounts, mountsErr := volumes.Encode(request.VolumeMounts)
	if mountsErr != nil {
		mountsErr = badRequest("volumeMounts: %v", mountsErr)
	}
	if err = cmp.Or(err, egressErr, mountsErr, request.check()); err != nil {
		return err
	}
	from, err := a.resolve(c.Context(), c.key.Namespace, cmp.Or(request.TemplateID, baseTemplate))
	if err = cmp.Or(err, request.resize.check(from.size)); err != nil {
		return err
	}
	secret, err := a.issuer.LastingSecret(c.Context())
	if err != nil {
		return err
	}
	o := order{
		key: c.key, from: from, variables: request.EnvVars, egress: egress, volumes: mounts,
		idempotencyKey: c.Header.Get("Idempotency-Key"),
		record: record{
			Metadata: request.Metadata, Timeout: ptr.Deref(request.Timeout, defaultTimeout), Previews: previews,
			AutoPause: request.AutoPause, AutoResume: request.AutoResume.Enabled, Retention: request.Retention,
		},
	}
	if o.idempotencyKey != "" {
		text, _ := json.Marshal(request) // It has just been decoded.
		o.record.Request = seal(secret, "request", string(text))
	}
	s, err := a.start(c.Context(), o)
	if err != nil {
		return err
	}
	c.entry.Sandbox, c.entry.UID = s.Name, string(s.UID)
	return a.replyWith(c, http.StatusCreated, s)
}

// start creates a sandbox and waits until it is ready. After an error it deletes the claim, unless a retry with the
// same idempotency key could still use it.
func (a *API) start(ctx context.Context, o order) (*sandbox, error) {
	s := o.sandbox()
	tracing.Annotate(ctx, &s.ObjectMeta)
	release, ok := a.claims.reserve(s.Namespace, o.key.Name, s.Name, int(o.key.Spec.MaxSandboxes))
	if !ok {
		return nil, refusal(http.StatusTooManyRequests,
			"the API key %s has its limit of %d sandboxes, paused ones included; kill some, or raise its maxSandboxes",
			o.key.Name, o.key.Spec.MaxSandboxes)
	}
	defer release()
	repeated, err := a.submit(ctx, s)
	if err != nil {
		return nil, err
	}
	if err = a.finish(ctx, s, o); err == nil {
		return s, nil
	}
	if hopeless := errors.As(err, new(startError)); o.idempotencyKey == "" || (hopeless && !repeated) {
		_ = a.remove(ctx, s.SandboxClaim) // If this fails too, the claim still expires.
	}
	return nil, err
}

// sandbox returns the claim to create. The claim has a deadline from the start, so that it expires if the router dies.
func (o order) sandbox() *sandbox {
	name := apikey.Hash(string(o.key.UID) + cmp.Or(o.idempotencyKey, rand.Text()))
	s := &sandbox{record: o.record, SandboxClaim: &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{
		Namespace: o.key.Namespace, Name: cmp.Or(o.name, "e2b-"+name[:20]),
		Labels:      map[string]string{api.LabelKey: o.key.Name},
		Annotations: map[string]string{api.AnnotationCreator: api.KeyUserPrefix + o.key.Name},
	}}}
	s.Spec.SandboxTemplateRef.Name = o.from.template
	if o.from.snapshot != "" {
		s.Annotations[api.AnnotationSnapshot] = o.from.snapshot
	}
	if !o.egress.Empty() {
		s.Annotations[api.AnnotationNetwork] = o.egress.String()
	}
	if o.volumes != "" {
		s.Annotations[api.AnnotationVolumes] = o.volumes
	}
	s.askForPublicPreviews()
	s.Template, s.Size, s.Started = o.from.template, o.from.size, time.Now().UTC()
	s.End = s.Started.Add(max(time.Duration(s.Timeout)*time.Second, patience))
	s.killAt(s.End)
	return s
}

var errBeingDeleted = refusal(http.StatusServiceUnavailable,
	"the sandbox that this Idempotency-Key created is being deleted; try again")

// submit creates the claim, or replaces s with the one that an earlier call with the same idempotency key created.
func (a *API) submit(ctx context.Context, s *sandbox) (repeated bool, err error) {
	// Do not cancel the write when the caller leaves. It could still succeed, and nobody would know of the claim.
	writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if err := a.kube.Create(writing, s.claim()); !apierrors.IsAlreadyExists(err) {
		return false, err
	}
	var claim extensions.SandboxClaim
	if err := a.kube.Get(ctx, kubeclient.ObjectKeyFromObject(s.SandboxClaim), &claim); kubeclient.IgnoreNotFound(err) != nil {
		return true, err
	} else if err != nil || ended(&claim) {
		return true, errBeingDeleted
	}
	earlier := sandboxOf(&claim)
	if earlier.Request != s.Request {
		return true, refusal(http.StatusConflict, "this Idempotency-Key has been used for a different request; choose a new one")
	}
	*s = *earlier
	return true, nil
}

// finish waits for the sandbox, and gives it its variables and its lifetime.
func (a *API) finish(ctx context.Context, s *sandbox, o order) error {
	// An earlier call with this idempotency key has already returned the sandbox.
	if s.stopped() {
		return nil
	}
	claim, err := a.claims.awaitStart(ctx, s.SandboxClaim)
	if err != nil {
		return err
	}
	*s = *sandboxOf(claim)
	if err := a.checkPublic(s); err != nil {
		return err
	}
	if s.AutoPause {
		if err := a.checkSavable(ctx, s); err != nil {
			return err
		}
	}
	if len(o.variables) > 0 {
		if err := a.askGuest(ctx, s, http.MethodPut, guestwire.VariablesPath, o.variables, nil); err != nil {
			return fmt.Errorf("set the sandbox's variables: %w", err)
		}
	}
	// Skip the write if the claim's initial deadline is already right, as it is for a warm sandbox with a long timeout.
	timeout := time.Duration(o.record.Timeout) * time.Second
	if !s.AutoPause && timeout >= patience && time.Since(s.Started) < time.Second {
		return nil
	}
	return a.update(ctx, s, func() {
		if !s.stopped() {
			s.runFor(o.record.Timeout)
		}
	})
}

// checkSavable refuses autoPause for a sandbox whose files a pause would lose, unless its policy chooses not to save
// them.
func (a *API) checkSavable(ctx context.Context, s *sandbox) error {
	var object agents.Sandbox
	if err := a.kube.Get(ctx, kubeclient.ObjectKey{Namespace: s.Namespace, Name: s.Status.Sandbox.Name}, &object); err != nil {
		return err
	}
	savable := sandboxstate.Condition(object.Status.Conditions, api.ConditionSavable)
	if savable.Status == metav1.ConditionFalse && savable.Message != api.SavableByChoice(savable.Reason) {
		return startError{badRequest(
			"a pause would not keep this sandbox's files, so it cannot pause at its timeout: %s", savable.Message)}
	}
	return nil
}
