package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
)

// AttachOptions names a sandbox that exists.
type AttachOptions struct {
	// Namespace has the same default as in ClaimOptions.
	Namespace string
	// Name is a SandboxClaim's or, if the caller can see no such claim, a Sandbox's.
	Name string
}

// Attach returns a sandbox that exists, whether it runs, sleeps or is suspended. It wakes nothing.
func (c *Client) Attach(ctx context.Context, opts AttachOptions) (*Sandbox, error) {
	if opts.Name == "" {
		return nil, errors.New("AttachOptions.Name must name a SandboxClaim or a Sandbox")
	}
	sandbox := &Sandbox{client: c, namespace: cmp.Or(opts.Namespace, c.namespace), lease: NoLease}
	if err := c.lookUp(ctx, sandbox, opts.Name); err != nil {
		return nil, fmt.Errorf("find %s/%s: %w", sandbox.namespace, opts.Name, err)
	}
	return sandbox, nil
}

// lookUp fills in the names and the UID.
func (c *Client) lookUp(ctx context.Context, s *Sandbox, name string) (err error) {
	if s.name, s.uid, err = c.claimedSandbox(ctx, s.namespace, name); s.name != "" || err != nil {
		s.claim = name
		return err
	}
	sandbox, err := c.sandboxes.get(ctx, s.namespace, name)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("no claim or Sandbox has that name (see `paddock ls -n %s`): %w", s.namespace, err)
	} else if err != nil {
		return err
	}
	s.name, s.uid = cmp.Or(sandbox.Annotations[api.AnnotationAliasOf], name), sandbox.UID
	if owner := metav1.GetControllerOf(sandbox); owner != nil {
		switch owner.Kind {
		case "SandboxClaim":
			s.claim, s.uid = owner.Name, owner.UID
		case "SandboxWarmPool":
			return fmt.Errorf("it is a spare of the pool %s; claim a sandbox from the pool instead", owner.Name)
		}
	}
	return nil
}

// claimedSandbox returns the name of a claim's Sandbox and the claim's UID, or "" if the caller can see no such claim.
func (c *Client) claimedSandbox(ctx context.Context, namespace, name string) (string, types.UID, error) {
	switch claim, err := c.claims.get(ctx, namespace, name); {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
		return "", "", nil
	case err != nil:
		return "", "", err
	case claim.Status.Sandbox.Name == "":
		return "", "", fmt.Errorf("the claim has no sandbox yet; `paddock why -n %s %s` has the cause", namespace, name)
	default:
		return claim.Status.Sandbox.Name, claim.UID, nil
	}
}
