package policy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/cilium"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
)

// pass is one reconciliation of one namespace.
type pass struct {
	*Reconciler
	namespace string
	// compiled holds each SandboxPolicy's rules by name. A name that it lacks opens nothing.
	compiled map[string]rules
	// wanted holds the names of the network policies that should exist, and fences the labels that they select.
	wanted, fences map[string]bool
	// compiledFences holds the fences that should have a CompiledPolicy.
	compiledFences map[string]bool
	wait           time.Duration
}

func (p *pass) compilePolicies(ctx context.Context, policies []v1alpha1.SandboxPolicy) error {
	specs := map[string]*v1alpha1.SandboxPolicySpec{v1alpha1.DefaultPolicy: &p.Defaults}
	for i := range policies {
		specs[policies[i].Name] = &policies[i].Spec
	}
	services := &services{live: p.Kube.Live, recent: p.recentServices, asked: map[types.NamespacedName]bool{}}
	// In order, so that the same Services are left out each time if there are too many.
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		spec := specs[name]
		open, err := compile(ctx, services, spec, p.namespace)
		if err != nil {
			return err
		}
		open.direct = p.opensDirectly(&spec.Egress)
		if p.Mode == ModeCilium {
			open.leaveDNSToCilium()
		}
		p.compiled[name] = open
		if len(spec.Egress.Services) > 0 {
			p.wait = serviceRefresh
		}
	}
	return nil
}

func (p *pass) keep(ctx context.Context, policy *networkingv1.NetworkPolicy) error {
	p.wanted[policy.Name] = true
	return p.apply(ctx, policy)
}

// keepFence writes every object that allows traffic for one fence: its NetworkPolicy, its CompiledPolicy and any Cilium
// policy.
func (p *pass) keepFence(ctx context.Context, name, fence string, open rules, owner *metav1.OwnerReference) error {
	p.fences[fence] = true
	err := p.keep(ctx, p.opening(p.namespace, name, fence, open, owner))
	if refused(err) {
		// Close the fence, because the old rules may allow what the edit was meant to deny.
		open = rules{}
		if closeErr := p.close(ctx, p.opening(p.namespace, name, fence, open, owner)); closeErr != nil {
			err = closeErr
		}
	}
	if err = errors.Join(err, p.keepCompiled(ctx, fence, open.named, owner)); p.Cilium == nil {
		return err
	}
	return errors.Join(err, p.Cilium.Keep(ctx, cilium.Fence{Namespace: p.namespace, Label: fence, Owner: owner, Rules: open.forCilium()}))
}

// close applies a policy that opens nothing. If even that is refused, it deletes the existing policy, so that only the
// baseline applies.
func (p *pass) close(ctx context.Context, closed *networkingv1.NetworkPolicy) error {
	err := p.apply(ctx, closed)
	if refused(err) {
		return client.IgnoreNotFound(p.Kube.Delete(ctx, closed))
	}
	return err
}

// refused reports whether the API server rejected one of Paddock's policies.
func refused(err error) bool {
	problem := kubestatus.AsProblem(err)
	return problem != nil && problem.Reason != api.ReasonNameTaken
}

// keepPolicies keeps the fences of the Sandboxes that have no template, name a policy themselves, or deny some of its hosts.
func (p *pass) keepPolicies(ctx context.Context, policies []v1alpha1.SandboxPolicy) error {
	keep := func(name string, owner *metav1.OwnerReference) error {
		// The suffixes keep these names apart from those of templates' policies.
		open := p.compiled[name]
		err := p.keepFence(ctx, naming.WithSuffix("paddock-"+name, "-rules"), policyFence(name), open, owner)
		if open.direct {
			err = errors.Join(err, p.keepFence(ctx, naming.WithSuffix("paddock-"+name, "-narrowed"), narrowedFence(name),
				open.narrowed(), owner))
		}
		return err
	}
	var errs []error
	if !slices.ContainsFunc(policies, func(policy v1alpha1.SandboxPolicy) bool { return policy.Name == v1alpha1.DefaultPolicy }) {
		errs = append(errs, keep(v1alpha1.DefaultPolicy, nil))
	}
	for i := range policies {
		if policy := &policies[i]; policy.DeletionTimestamp == nil {
			err := keep(policy.Name, metav1.NewControllerRef(policy, v1alpha1.GroupVersion.WithKind("SandboxPolicy")))
			errs = append(errs, err, p.saveStatus(ctx, policy, err))
		}
	}
	return errors.Join(errs...)
}

func (p *pass) saveStatus(ctx context.Context, policy *v1alpha1.SandboxPolicy, failure error) error {
	before := slices.Clone(policy.Status.Conditions)
	conditions := kubestatus.Conditions{List: &policy.Status.Conditions, Generation: policy.Generation, Now: time.Now()}
	switch problem, leftOut := kubestatus.AsProblem(failure), p.compiled[policy.Name].leftOut; {
	case problem != nil:
		conditions.NotReady(problem.Reason, problem.Message)
	case failure != nil:
		return nil
	case len(leftOut) > 0:
		conditions.NotReady(api.ReasonEntriesLeftOut, strings.Join(leftOut, " "))
	default:
		conditions.Set(api.ConditionReady, metav1.ConditionTrue, api.ReasonApplied, "Every entry is in force.")
	}
	if equality.Semantic.DeepEqual(before, policy.Status.Conditions) || p.Kube.Stale(policy) {
		return nil
	}
	return client.IgnoreNotFound(p.Kube.SaveStatus(ctx, policy))
}

func (p *pass) keepTemplates(ctx context.Context, templates []extensions.SandboxTemplate) error {
	var errs []error
	for i := range templates {
		template := &templates[i]
		if template.DeletionTimestamp != nil {
			continue
		}
		errs = append(errs, p.labelTemplate(ctx, template))
		if template.Spec.NetworkPolicyManagement != extensions.Unmanaged {
			errs = append(errs, p.keepTemplate(ctx, template))
		}
	}
	return errors.Join(errs...)
}

func (p *pass) keepTemplate(ctx context.Context, template *extensions.SandboxTemplate) error {
	var open rules
	switch {
	case contradiction(template) != nil:
	case template.Spec.NetworkPolicy != nil:
		if open = ownRules(template.Spec.NetworkPolicy, p.Resolvers); len(open.leftOut) > 0 {
			p.Events.Warn(template, kubestatus.Problemf(api.ReasonEntriesLeftOut, "%s", strings.Join(open.leftOut, " ")))
		}
	default:
		open = p.compiled[cmp.Or(template.Annotations[api.AnnotationPolicy], v1alpha1.DefaultPolicy)]
	}
	owner := metav1.NewControllerRef(template, extensions.GroupVersion.WithKind("SandboxTemplate"))
	err := p.keepFence(ctx, naming.WithSuffix(template.Name, "-network-policy"), templateFence(template.Name), open, owner)
	if problem := kubestatus.AsProblem(err); problem != nil {
		p.Events.Warn(template, problem)
		if !problem.Transient {
			return nil // Only an edit helps, and it must not hide another template's error.
		}
	}
	return err
}

func (p *pass) labelTemplate(ctx context.Context, template *extensions.SandboxTemplate) error {
	hash := naming.Hash(template.Name)
	if template.Labels[api.LabelTemplateHash] == hash || p.Kube.Stale(template) {
		return nil
	}
	return client.IgnoreNotFound(p.Kube.Edit(ctx, template, func() {
		metav1.SetMetaDataLabel(&template.ObjectMeta, api.LabelTemplateHash, hash)
	}))
}
