package client

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// Policy is the SandboxPolicy that applies to a sandbox.
type Policy struct {
	// Name is empty if the sandbox's template has network rules of its own, or is unmanaged.
	Name string
	Spec v1alpha1.SandboxPolicySpec
	// ReleaseDefaults is true if the namespace has no policy named "default", so that Spec is the chart's.
	ReleaseDefaults bool
	// Missing is true if the sandbox names a policy that does not exist. Nothing gets out meanwhile.
	Missing bool
}

// Policy returns the policy that applies to the sandbox. It wakes nothing. Reading the Spec takes get on
// sandboxpolicies, which the client role lacks. If only that fails, the result has the Name beside the error.
func (s *Sandbox) Policy(ctx context.Context) (Policy, error) {
	sandbox, err := s.object(ctx)
	if err != nil {
		return Policy{}, err
	}
	policy := Policy{Name: v1alpha1.DefaultPolicy}
	if named := sandbox.Annotations[api.AnnotationPolicy]; named != "" {
		policy.Name = named
	} else if bound, recorded := sandbox.Annotations[api.AnnotationBoundPolicy]; recorded && s.claim != "" {
		policy.Name = bound
	}
	if policy.Name == "" {
		return policy, nil
	}
	switch stored, err := s.client.policies.get(ctx, s.namespace, policy.Name); {
	case err == nil:
		policy.Spec = stored.Spec
	case !apierrors.IsNotFound(err):
		return policy, fmt.Errorf("read SandboxPolicy %s/%s: %w", s.namespace, policy.Name, err)
	case policy.Name != v1alpha1.DefaultPolicy:
		policy.Missing = true
	default:
		policy.ReleaseDefaults = true
		if policy.Spec, err = s.client.releaseDefaults(ctx); err != nil {
			return policy, fmt.Errorf("read the release's default policy: %w", err)
		}
	}
	return policy, nil
}
