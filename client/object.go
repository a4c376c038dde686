package client

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// object reads the handle's Sandbox. It returns ErrGone if the name is free, or belongs to a later sandbox.
func (s *Sandbox) object(ctx context.Context) (*agents.Sandbox, error) {
	sandbox, err := s.client.sandboxes.get(ctx, s.namespace, s.name)
	if apierrors.IsNotFound(err) || (err == nil && !s.refersTo(sandbox)) {
		return nil, ErrGone
	}
	return sandbox, err
}

func (s *Sandbox) refersTo(sandbox *agents.Sandbox) bool {
	claim := ownership.Claim(sandbox)
	return sandbox.DeletionTimestamp == nil && (sandbox.UID == s.uid || (claim != nil && claim.UID == s.uid))
}

// follow shows observe the handle's Sandbox, and then each change to it, until observe is done or fails.
func (s *Sandbox) follow(ctx context.Context, observe func(*agents.Sandbox) (done bool, err error)) error {
	err := s.client.sandboxes.follow(ctx, s.namespace, s.name, "", func(sandbox *agents.Sandbox) (bool, error) {
		if !s.refersTo(sandbox) {
			return false, ErrGone
		}
		return observe(sandbox)
	})
	if errors.Is(err, errDeleted) {
		return ErrGone
	}
	return err
}

// scale uses the subresource, which the client role may write, unlike the Sandbox itself.
func (s *Sandbox) scale(ctx context.Context, sandbox *agents.Sandbox, replicas int) error {
	return s.patchSpec(ctx, sandbox, fmt.Sprintf(`{"replicas":%d}`, replicas), "scale")
}

// patchSpec names the UID, so that it fails on a later Sandbox of the same name.
func (s *Sandbox) patchSpec(ctx context.Context, sandbox *agents.Sandbox, spec string, subresource ...string) error {
	patch := fmt.Sprintf(`{"metadata":{"uid":%q},"spec":%s}`, sandbox.UID, spec)
	err := retry(ctx, mayHaveSucceeded, func() error {
		return s.client.sandboxes.patch(ctx, s.namespace, s.name, patch, subresource...)
	})
	if isGone(err) {
		return ErrGone
	}
	return err
}

// annotate sets an annotation on the claim or, if there is no claim, on the Sandbox. A nil value removes it.
func (s *Sandbox) annotate(ctx context.Context, key string, value *string) error {
	patch := s.client.claims.patch
	if s.claim == "" {
		patch = s.client.sandboxes.patch
	}
	err := retry(ctx, mayHaveSucceeded, func() error {
		return patch(ctx, s.namespace, s.displayName(), annotationPatch(s.uid, key, value))
	})
	if isGone(err) {
		return ErrGone
	}
	return err
}

// currentCondition is nil unless the controller set it for the present spec.
func currentCondition(sandbox *agents.Sandbox, kind string) *metav1.Condition {
	found := meta.FindStatusCondition(sandbox.Status.Conditions, kind)
	if found != nil && found.ObservedGeneration >= sandbox.Generation {
		return found
	}
	return nil
}
