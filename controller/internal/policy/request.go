package policy

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// Needs is what a pod must have for a claim's own network settings to work.
type Needs struct {
	// NarrowFence is needed by a claim that denies hosts, under a policy that allows some traffic to bypass the proxy.
	NarrowFence bool
	// Proxy is set if the pod must have been given the proxy, which in Cilium mode not every pod is.
	Proxy bool
}

// Reaches reports whether a pod can reach what the claim has asked for.
func (n Needs) Reaches(pod *corev1.Pod) bool { return !n.Proxy || podspec.ProxiedBesideCilium(pod) }

// CheckRequest checks a claim's own network settings against the named policy, and returns what they need or the
// Problem with them. An empty name means that the template has its own rules.
//
// Entries in inForce are accepted even if the policy no longer offers them, so that they do not block a later edit.
// That opens nothing, because egress checks the policy itself.
func (r *Reconciler) CheckRequest(
	ctx context.Context, reader client.Reader, policy types.NamespacedName, request, inForce egresswire.Request,
) (Needs, error) {
	if request.Empty() {
		return Needs{}, nil
	}
	if policy.Name == "" {
		return Needs{}, kubestatus.Problemf(api.ReasonNetworkRefused,
			"The sandbox's template has network rules of its own, which no claim can change. Put the template under a SandboxPolicy.")
	}
	spec := &r.Defaults
	var stored v1alpha1.SandboxPolicy
	if err := reader.Get(ctx, policy, &stored); client.IgnoreNotFound(err) != nil {
		return Needs{}, err
	} else if !apierrors.IsNotFound(err) || policy.Name != v1alpha1.DefaultPolicy {
		spec = &stored.Spec
	}

	egress := &spec.Egress
	needs := Needs{NarrowFence: len(request.Deny) > 0 && r.opensDirectly(egress)}
	proxied := needs.NarrowFence && (len(request.Allow) > 0 || !slices.Contains(request.Deny, egresswire.Everything))
	for _, entry := range request.Allow {
		switch {
		case lists(egress.Domains, entry) || inRanges(egress.CIDRs, entry):
		case egress.PublicInternet || egress.OnRequest.PublicInternet || lists(egress.OnRequest.Domains, entry):
			proxied = true
		case !slices.Contains(inForce.Allow, entry):
			return Needs{}, notOffered(policy, entry)
		}
	}
	if err := checkSecrets(egress, policy, request, inForce); err != nil {
		return Needs{}, err
	}
	proxied = proxied || len(request.Secrets) > 0
	needs.Proxy = proxied && r.Mode == ModeCilium
	return needs, nil
}

func checkSecrets(egress *v1alpha1.Egress, policy types.NamespacedName, request, inForce egresswire.Request) error {
	// offers reports whether the policy offers a secret for a host. An empty host matches any.
	offers := func(secret, host string) bool {
		return slices.ContainsFunc(slices.Concat(egress.Domains, egress.OnRequest.Domains), func(domain v1alpha1.DomainRule) bool {
			return (host == "" || egresswire.Covers(canonical(domain.Name), host)) &&
				slices.ContainsFunc(domain.Secrets, func(rule v1alpha1.SecretRule) bool { return rule.Name == secret })
		})
	}
	for _, secret := range request.Secrets {
		if !offers(secret, "") && !slices.Contains(inForce.Secrets, secret) {
			return kubestatus.Problemf(api.ReasonNetworkRefused,
				"SandboxPolicy %s does not offer the secret %s. See: paddock secret list -n %s", policy, secret, policy.Namespace)
		}
	}
	for _, header := range request.Headers {
		if !offers(header.Secret, header.Host) && !slices.Contains(inForce.Headers, header) {
			return kubestatus.Problemf(api.ReasonNetworkRefused,
				"SandboxPolicy %s does not offer the secret %s for %s. See: paddock secret list -n %s", policy, header.Secret,
				header.Host, policy.Namespace)
		}
	}
	return nil
}

func notOffered(policy types.NamespacedName, entry string) error {
	if _, err := netip.ParsePrefix(entry); err == nil || entry == egresswire.Everything {
		return kubestatus.Problemf(api.ReasonNetworkRefused,
			"SandboxPolicy %s does not offer %s. "+
				"Ask for hosts by name, or have its owner set spec.egress.onRequest.publicInternet.", policy, entry)
	}
	return kubestatus.Problemf(api.ReasonNetworkRefused,
		"SandboxPolicy %s does not offer %s. Its owner can offer it with: paddock allow -n %s --policy %s --on-request '%s'",
		policy, entry, policy.Namespace, policy.Name, entry)
}

func lists(domains []v1alpha1.DomainRule, entry string) bool {
	return slices.ContainsFunc(domains, func(rule v1alpha1.DomainRule) bool { return egresswire.Covers(canonical(rule.Name), entry) })
}

func inRanges(ranges []v1alpha1.CIDRRule, entry string) bool {
	asked, err := netip.ParsePrefix(entry)
	return err == nil && slices.ContainsFunc(ranges, func(rule v1alpha1.CIDRRule) bool {
		open, err := netip.ParsePrefix(rule.CIDR)
		return err == nil && open.Bits() <= asked.Bits() && open.Contains(asked.Addr())
	})
}

// opensDirectly reports whether the CNI lets a policy's sandboxes out without the proxy. A CNI selects pods only by
// label, so closing that route for one sandbox needs a different fence label.
func (s Settings) opensDirectly(egress *v1alpha1.Egress) bool {
	return len(egress.CIDRs) > 0 || (s.Mode == ModeCilium && len(egress.Domains) > 0)
}

// usesProxy reports whether a policy has entries that only the proxy can enforce.
func usesProxy(egress *v1alpha1.Egress) bool {
	return egress.PublicInternet || egress.OnRequest.PublicInternet || len(egress.OnRequest.Domains) > 0 ||
		slices.ContainsFunc(egress.Domains, func(domain v1alpha1.DomainRule) bool { return domain.Inspected() })
}
