package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/admin/tenant"
)

const fixTenant = "Restore it from the tenant chart: sync its Application, run `helm upgrade`, or apply the output of `helm template charts/tenant`."

func (e *exam) checkTenants(ctx context.Context) (string, error) {
	tenants, err := tenant.List(ctx, e.Kube)
	if err != nil {
		return "", err
	}
	for _, t := range tenants {
		if t.Status == corev1.NamespaceTerminating {
			e.add(Warning, "The tenant "+t.Name+" is being deleted.", "If this lasts, see: kubectl describe namespace "+t.Namespace)
			continue
		}
		e.checkPodSecurity(t)
		e.checkQuota(t)
		if err := e.checkTenantFence(ctx, t); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("Tenants that are fenced and within their quota: %d of %[1]d.", len(tenants)), nil
}

func (e *exam) checkPodSecurity(t tenant.Tenant) {
	restrict := "kubectl label namespace " + t.Namespace + " --overwrite pod-security.kubernetes.io/enforce=restricted"
	switch level := t.Labels["pod-security.kubernetes.io/enforce"]; {
	case level == "restricted":
	case level == "baseline" && t.Labels[api.LabelAllowRoot] == "true":
		// Paddock's admission policy holds the pods that are not sandboxes to the restricted standard.
	case level == "baseline":
		e.add(Warning, "The tenant "+t.Name+" enforces only baseline Pod Security.", "Unless it has templates.sudo on, run: "+restrict)
	default:
		e.add(Failed, "The tenant "+t.Name+" does not enforce restricted Pod Security.", restrict)
	}
}

func (e *exam) checkQuota(t tenant.Tenant) {
	uses := []tenant.Use{t.CPU, t.Memory, t.Pods}
	if slices.ContainsFunc(uses, func(u tenant.Use) bool { return u.Quota == nil }) {
		e.add(Failed, "The tenant "+t.Name+" lacks a quota for CPU, memory or pods.", fixTenant)
	} else if slices.ContainsFunc(uses, func(u tenant.Use) bool { return u.Used.AsApproximateFloat64() >= 0.9*u.Quota.AsApproximateFloat64() }) {
		e.add(Warning, fmt.Sprintf("The tenant %s is near its quota: CPU %s, memory %s, pods %s.", t.Name, t.CPU, t.Memory, t.Pods), "Release sandboxes, or raise the quota.")
	}
}

func (e *exam) checkTenantFence(ctx context.Context, t tenant.Tenant) error {
	var policies networkingv1.NetworkPolicyList
	if err := e.Kube.List(ctx, &policies, client.InNamespace(t.Namespace)); err != nil {
		return err
	}
	denies := false
	for _, policy := range policies.Items {
		spec := policy.Spec
		everyPod := len(spec.PodSelector.MatchLabels)+len(spec.PodSelector.MatchExpressions) == 0
		denies = denies || everyPod && len(spec.PolicyTypes) == 2 && !opens(spec)
		switch {
		case !opens(spec) || policy.Labels[api.LabelSandbox] == "true":
		case opensToAll(spec):
			e.add(Failed, "The NetworkPolicy "+nameOf(&policy)+" opens pods of the tenant "+t.Name+" to every namespace or address.", "Remove that rule, or have it name its peers.")
		case policy.Labels[api.LabelTenant] == "":
			e.add(Warning, "The NetworkPolicy "+nameOf(&policy)+" opens pods of the tenant "+t.Name+" further than its values.", "Remove it, unless that is meant.")
		}
	}
	if !denies {
		e.add(Failed, "The tenant "+t.Name+" has no default deny, so its pods are open.", fixTenant)
	}
	return nil
}

func opensToAll(spec networkingv1.NetworkPolicySpec) bool {
	everyone := func(peers []networkingv1.NetworkPolicyPeer) bool {
		return len(peers) == 0 || slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool {
			return peer.IPBlock != nil && strings.HasSuffix(peer.IPBlock.CIDR, "/0") ||
				peer.NamespaceSelector != nil && peer.NamespaceSelector.Size() == 0 && peer.PodSelector.Size() == 0
		})
	}
	return slices.ContainsFunc(spec.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool { return everyone(rule.From) }) ||
		slices.ContainsFunc(spec.Egress, func(rule networkingv1.NetworkPolicyEgressRule) bool { return everyone(rule.To) })
}
