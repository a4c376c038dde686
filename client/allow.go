package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kuberetry "k8s.io/client-go/util/retry"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/release"
	"github.com/paddock-sandbox/paddock/internal/state"
)

// AllowOptions says what to open, and for whom.
type AllowOptions struct {
	// Namespace has the same default as in ClaimOptions.
	Namespace string
	// Policy names a SandboxPolicy. The default is "default", which covers the sandboxes that name no other.
	Policy string
	// Domain is a name such as pypi.org, or *.example.com for one more label.
	Domain string
	// Ports are 80 and 443 unless set.
	Ports []int
}

// Allow lets every sandbox under a policy reach a domain, running ones too, and waits until the controller has
// applied that. It takes the right to write policies, which the client role lacks. A namespace with no
// "default" policy gets one that starts from the release's defaults.
func (c *Client) Allow(ctx context.Context, opts AllowOptions) error {
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	namespace, name, rule := cmp.Or(opts.Namespace, c.namespace), cmp.Or(opts.Policy, v1alpha1.DefaultPolicy), v1alpha1.DomainRule{Name: opts.Domain}
	for _, port := range opts.Ports {
		if port < 1 || port > 65535 {
			return fmt.Errorf("a port must be from 1 to 65535, not %d", port)
		}
		rule.Ports = append(rule.Ports, v1alpha1.Port(port))
	}
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	backoff := kuberetry.DefaultBackoff
	backoff.Steps, backoff.Factor, backoff.Jitter = 12, 1.5, 1
	err := kuberetry.OnError(backoff, raced, func() error { return c.addDomain(ctx, namespace, name, rule) })
	if err == nil {
		err = c.policies.follow(ctx, namespace, name, "", func(policy *v1alpha1.SandboxPolicy) (bool, error) {
			ready := state.Condition(policy.Status.Conditions, api.ConditionReady)
			if ready.ObservedGeneration < policy.Generation {
				return false, nil
			}
			if ready.Status != metav1.ConditionTrue && (ready.Reason != api.ReasonEntriesLeftOut || strings.Contains(ready.Message, opts.Domain)) {
				return false, errors.New(ready.Message)
			}
			return true, nil
		})
	}
	if err != nil {
		return fmt.Errorf("allow %q in SandboxPolicy %s/%s: %w", opts.Domain, namespace, name, err)
	}
	return nil
}

func (c *Client) addDomain(ctx context.Context, namespace, name string, rule v1alpha1.DomainRule) error {
	policy, err := c.policies.get(ctx, namespace, name)
	if apierrors.IsNotFound(err) && name == v1alpha1.DefaultPolicy {
		policy = &v1alpha1.SandboxPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		if policy.Spec, err = c.releaseDefaults(ctx); err != nil {
			return err
		}
		policy.Spec.Egress.Domains = append(policy.Spec.Egress.Domains, rule)
		return c.policies.create(ctx, policy)
	} else if err != nil {
		return err
	}
	domains := policy.Spec.Egress.Domains
	if slices.ContainsFunc(domains, func(old v1alpha1.DomainRule) bool {
		return strings.EqualFold(old.Name, rule.Name) && slices.Equal(old.Ports, rule.Ports)
	}) {
		return nil
	}
	text, _ := json.Marshal(append(domains, rule))
	return c.policies.patch(ctx, namespace, name, fmt.Sprintf(`{"metadata":{"resourceVersion":%q},"spec":{"egress":{"domains":%s}}}`, policy.ResourceVersion, text))
}

// releaseDefaults is needed because policies don't merge: a new one would drop the release's timers and its response to alerts.
func (c *Client) releaseDefaults(ctx context.Context) (spec v1alpha1.SandboxPolicySpec, err error) {
	controller, err := c.deployments.get(ctx, c.releaseNamespace, "paddock-controller")
	if err != nil {
		return spec, fmt.Errorf("it does not exist, and the release's defaults, which it would replace, cannot be read; create it first: %w", err)
	}
	err = json.Unmarshal([]byte(cmp.Or(release.SettingsOf(controller.Spec.Template.Spec.Containers[0]).DefaultPolicy, "{}")), &spec)
	return spec, err
}
