package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// AttachOptions names a sandbox that exists.
type AttachOptions struct {
	// Namespace has the same default as in ClaimOptions.
	Namespace string
	// Name is a SandboxClaim's or, if the caller can see no such claim, a Sandbox's.
	Name string
}

// Attach returns a sandbox that exists, whether it runs, sleeps or is suspended. It wakes nothing.
// The handle reports losses from now on; LastLoss has any earlier one.
func (c *Client) Attach(ctx context.Context, opts AttachOptions) (*Sandbox, error) {
	if opts.Name == "" {
		return nil, errors.New("AttachOptions.Name must name a SandboxClaim or a Sandbox")
	}
	sandbox := c.newHandle(cmp.Or(opts.Namespace, c.namespace), NoLease, 0)
	if err := c.lookUp(ctx, sandbox, opts.Name); err != nil {
		return nil, fmt.Errorf("find %s/%s: %w", sandbox.namespace, opts.Name, err)
	}
	return sandbox, nil
}

// lookUp fills in the names, the UID, the TTL and the latest loss.
func (c *Client) lookUp(ctx context.Context, s *Sandbox, name string) error {
	if claim, err := c.boundClaim(ctx, s.namespace, name); err != nil {
		return err
	} else if claim != nil {
		s.claim, s.name, s.uid = name, claim.Status.Sandbox.Name, claim.UID
		s.ttl = claimTTL(claim)
		s.losses.known = routerwire.LossOf(claim.Status.Conditions)
		return nil
	}
	sandbox, err := c.sandboxes.get(ctx, s.namespace, name)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("no claim or Sandbox has that name (see `paddock ls -n %s`): %w", s.namespace, err)
	} else if err != nil {
		return err
	}
	s.name, s.uid = cmp.Or(sandbox.Annotations[api.AnnotationAliasOf], name), sandbox.UID
	s.losses.known = routerwire.LossOf(sandbox.Status.Conditions)
	s.ttl = ttlOf(&sandbox.ObjectMeta, sandbox.Spec.ShutdownTime)
	if owner := metav1.GetControllerOf(sandbox); owner != nil {
		switch owner.Kind {
		case "SandboxClaim":
			s.claim, s.uid = owner.Name, owner.UID
			if claim, err := c.boundClaim(ctx, s.namespace, owner.Name); err == nil && claim != nil {
				s.ttl = claimTTL(claim)
			}
		case "SandboxWarmPool":
			return fmt.Errorf("it is a spare of the pool %s; claim a sandbox from the pool instead", owner.Name)
		}
	}
	return nil
}

func claimTTL(claim *extensions.SandboxClaim) time.Duration {
	if claim.Spec.Lifecycle == nil {
		return 0
	}
	return ttlOf(&claim.ObjectMeta, claim.Spec.Lifecycle.ShutdownTime)
}

// ttlOf returns zero if there is no end.
func ttlOf(object *metav1.ObjectMeta, end *metav1.Time) time.Duration {
	if end == nil {
		return 0
	}
	return max(end.Sub(object.CreationTimestamp.Time), time.Second)
}

// boundClaim returns a claim that has a sandbox, or nil if the caller can see no claim of that name.
func (c *Client) boundClaim(ctx context.Context, namespace, name string) (*extensions.SandboxClaim, error) {
	switch claim, err := c.claims.get(ctx, namespace, name); {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
		return nil, nil
	case err != nil:
		return nil, err
	case claim.Status.Sandbox.Name == "":
		return nil, fmt.Errorf("the claim has no sandbox yet; `paddock why -n %s %s` has the cause", namespace, name)
	default:
		return claim, nil
	}
}
