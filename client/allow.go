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
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
)

// AllowOptions says what to open, and for whom.
type AllowOptions struct {
	// Namespace has the same default as in ClaimOptions.
	Namespace string
	// Policy names a SandboxPolicy. The default is "default", which covers the sandboxes that name no other.
	Policy string
	// Domain is a name such as example.org, or *.example.com for one more label.
	// A Service's name, NAME.NAMESPACE.svc with or without the cluster's domain, allows that Service.
	Domain string
	// Ports are 80 and 443 unless set. For a Service they are all of its ports.
	Ports []int
	// OnRequest only offers the domain, which then opens for each sandbox that asks: see Network.
	OnRequest bool
	// Secret, if set, names a secret that sandboxes may use at the domain, and SecretEnv the variable for its placeholder.
	Secret, SecretEnv string
}

// Allow lets every sandbox under a policy reach a domain or a Service, running ones too, and waits until the controller
// has applied that. It takes the right to write policies, which the client role lacks. A namespace with no
// "default" policy gets one that starts from the release's defaults.
func (c *Client) Allow(ctx context.Context, opts AllowOptions) error {
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	opts.Namespace, opts.Policy = cmp.Or(opts.Namespace, c.namespace), cmp.Or(opts.Policy, v1alpha1.DefaultPolicy)
	if err := c.allow(ctx, opts); err != nil {
		return fmt.Errorf("allow %q in SandboxPolicy %s/%s: %w", opts.Domain, opts.Namespace, opts.Policy, err)
	}
	return nil
}

func (c *Client) allow(ctx context.Context, opts AllowOptions) error {
	var ports []v1alpha1.Port
	for _, port := range opts.Ports {
		if port < 1 || port > 65535 {
			return fmt.Errorf("a port must be from 1 to 65535, not %d", port)
		}
		ports = append(ports, v1alpha1.Port(port))
	}
	service, err := c.serviceNamed(ctx, opts.Domain)
	if err != nil {
		return err
	}
	// mention is how the policy's status names the entry if it is left out.
	mention, add := opts.Domain, addDomain(v1alpha1.DomainRule{Name: opts.Domain, Ports: ports}, opts.OnRequest)
	switch {
	case service != nil && (opts.OnRequest || opts.Secret != ""):
		return errors.New("sandboxes reach a Service without the proxy, so it can have no secret and cannot be offered on request")
	case opts.Secret != "":
		add = addSecret(v1alpha1.DomainRule{Name: opts.Domain, Ports: ports}, v1alpha1.SecretRule{Name: opts.Secret, Env: opts.SecretEnv}, opts.OnRequest)
	case service != nil:
		service.Ports = ports
		mention, add = "Service "+service.Namespace+"/"+service.Name+" ", addService(*service, opts.Namespace)
	}
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	if err := retryEdit(raced, func() error { return c.editEgress(ctx, opts.Namespace, opts.Policy, add) }); err != nil {
		return err
	}
	return c.policies.follow(ctx, opts.Namespace, opts.Policy, "", func(policy *v1alpha1.SandboxPolicy) (bool, error) {
		ready := sandboxstate.Condition(policy.Status.Conditions, api.ConditionReady)
		if ready.ObservedGeneration < policy.Generation {
			return false, nil
		}
		if ready.Status != metav1.ConditionTrue && (ready.Reason != api.ReasonEntriesLeftOut || strings.Contains(ready.Message, mention)) {
			return false, errors.New(ready.Message)
		}
		return true, nil
	})
}

// retryEdit repeats a read and a conditional write for as long as they lose to other writers, within reason.
func retryEdit(lost func(error) bool, edit func() error) error {
	backoff := kuberetry.DefaultBackoff
	backoff.Steps, backoff.Factor, backoff.Jitter = 12, 1.5, 1
	return kuberetry.OnError(backoff, lost, edit)
}

// egressEdit reports whether it changed anything.
type egressEdit func(*v1alpha1.Egress) bool

func addDomain(rule v1alpha1.DomainRule, onRequest bool) egressEdit {
	return func(egress *v1alpha1.Egress) bool {
		domains := &egress.Domains
		if onRequest {
			domains = &egress.OnRequest.Domains
		}
		listed := slices.ContainsFunc(*domains, func(old v1alpha1.DomainRule) bool {
			return strings.EqualFold(old.Name, rule.Name) && slices.Equal(old.Ports, rule.Ports)
		})
		if !listed {
			*domains = append(*domains, rule)
		}
		return !listed
	}
}

func addService(rule v1alpha1.ServiceRule, policyNamespace string) egressEdit {
	return func(egress *v1alpha1.Egress) bool {
		listed := slices.ContainsFunc(egress.Services, func(old v1alpha1.ServiceRule) bool {
			return old.Name == rule.Name && cmp.Or(old.Namespace, policyNamespace) == rule.Namespace && slices.Equal(old.Ports, rule.Ports)
		})
		if !listed {
			egress.Services = append(egress.Services, rule)
		}
		return !listed
	}
}

func (c *Client) editEgress(ctx context.Context, namespace, name string, edit egressEdit) error {
	policy, err := c.policies.get(ctx, namespace, name)
	if apierrors.IsNotFound(err) && name == v1alpha1.DefaultPolicy {
		policy = &v1alpha1.SandboxPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		// Policies don't merge, so an empty one would drop the release's timers and its response to alerts.
		if policy.Spec, err = c.releaseDefaults(ctx); err != nil {
			return fmt.Errorf("it does not exist, and the release's defaults, which it would replace, cannot be read; create it first: %w", err)
		}
		edit(&policy.Spec.Egress)
		return c.policies.create(ctx, policy)
	} else if err != nil {
		return err
	}
	if !edit(&policy.Spec.Egress) {
		return nil
	}
	text, _ := json.Marshal(policy.Spec.Egress)
	return c.policies.patch(ctx, namespace, name, fmt.Sprintf(`{"metadata":{"resourceVersion":%q},"spec":{"egress":%s}}`, policy.ResourceVersion, text))
}
