package tenant

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/build/chart"
)

// presentValues reconstructs a tenant's chart values from its live objects. A stored copy of the values would miss
// later edits to those objects.
func presentValues(ctx context.Context, kube client.Reader, tenant *corev1.Namespace) (chart.Values, error) {
	namespace := tenant.Name
	var quota corev1.ResourceQuota
	var fence networkingv1.NetworkPolicy
	var policy v1alpha1.SandboxPolicy
	get := func(name string, into client.Object) error {
		return kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into)
	}
	starter, err := starterValues(get)
	templates, templatesErr := templateValues(get)
	if err := errors.Join(err, templatesErr, get(quotaName, &quota), get("tenant-allow", &fence), get(v1alpha1.DefaultPolicy, &policy)); err != nil {
		return nil, fmt.Errorf("read the tenant's objects in namespace %s: %w", namespace, err)
	}
	allowRoot := tenant.Labels[api.LabelAllowRoot] == "true"
	if _, known := templates["sudo"]; !known {
		// With no template to show it, the only sign of sudo is a Pod Security level that allowRoot does not explain.
		templates["sudo"] = tenant.Labels["pod-security.kubernetes.io/enforce"] == "baseline" && !allowRoot
	}
	values := networkValues(fence.Spec.Egress, policy.Spec.Egress)
	values["quota"], values["starter"], values["templates"] = quotaValues(quota.Spec.Hard, policy.Spec), starter, templates
	values["allowRoot"] = allowRoot

	// Helm takes only the types that JSON has.
	var plain chart.Values
	text, err := json.Marshal(values)
	if err == nil {
		err = json.Unmarshal(text, &plain)
	}
	return plain, err
}

func quotaValues(hard corev1.ResourceList, policy v1alpha1.SandboxPolicySpec) map[string]any {
	// A quota with no storage limit is read as the smallest one, so that any size an update names counts as a change.
	storage := hard[corev1.ResourceRequestsStorage]
	values := map[string]any{"storage": fmt.Sprintf("%dMi", max(storage.Value()>>20, 1)), "sleepWhenFull": policy.MaxAwake > 0}
	if cpu, set := hard[corev1.ResourceRequestsCPU]; set {
		values["cpu"] = fmt.Sprintf("%dm", cpu.MilliValue())
	}
	if memory, set := hard[corev1.ResourceRequestsMemory]; set {
		values["memory"] = fmt.Sprintf("%dMi", memory.Value()>>20)
	}
	if pods, set := hard[corev1.ResourcePods]; set {
		values["pods"] = max(pods.Value(), 1) // A deletion that was interrupted leaves zero, which the chart refuses.
	}
	return values
}

func starterValues(get func(string, client.Object) error) (map[string]any, error) {
	var template extensions.SandboxTemplate
	var pool extensions.SandboxWarmPool
	if err := get("python-sandbox-template", &template); apierrors.IsNotFound(err) {
		return map[string]any{"enabled": false}, nil
	} else if err != nil {
		return nil, err
	}
	values := map[string]any{"enabled": true}
	if containers := template.Spec.PodTemplate.Spec.Containers; len(containers) > 0 {
		values["image"] = containers[0].Image
	}
	err := get("python-sandbox-pool", &pool)
	if err == nil && pool.Spec.Replicas != nil {
		values["replicas"] = *pool.Spec.Replicas
		values["maxReplicas"], _ = strconv.Atoi(pool.Annotations[api.AnnotationMaxReplicas]) // Unset means 0.
	}
	return values, client.IgnoreNotFound(err)
}

// templateValues reconstructs the values of the chart's E2B templates. It ignores a template that has one of their
// names but was not made by the chart.
func templateValues(get func(string, client.Object) error) (map[string]any, error) {
	all := map[string]any{}
	for key, name := range map[string]string{"base": "base", "codeInterpreter": "code-interpreter"} {
		var template extensions.SandboxTemplate
		var pool extensions.SandboxWarmPool
		if err := errors.Join(client.IgnoreNotFound(get(name, &template)), client.IgnoreNotFound(get(name, &pool))); err != nil {
			return nil, err
		}
		containers := template.Spec.PodTemplate.Spec.Containers
		if template.Labels[api.LabelTenant] == "" || len(containers) == 0 {
			continue
		}
		values := map[string]any{"image": containers[0].Image, "memory": fmt.Sprintf("%dMi", containers[0].Resources.Limits.Memory().Value()>>20)}
		if pool.Spec.Replicas != nil {
			values["replicas"] = *pool.Spec.Replicas
		}
		all[key] = values
		security := ptr.Deref(containers[0].SecurityContext, corev1.SecurityContext{})
		all["sudo"] = ptr.Deref(security.AllowPrivilegeEscalation, false)
	}
	return all, nil
}

// networkValues reconstructs the network values from a tenant's policies. It ignores entries that the chart could not
// have written, so that an update leaves them alone.
func networkValues(rules []networkingv1.NetworkPolicyEgressRule, egress v1alpha1.Egress) map[string]any {
	values := map[string]any{"dns": false}
	domains, resolvers, services := []string{}, []string{}, []map[string]any{}
	for _, domain := range egress.Domains {
		if len(domain.Ports) == 0 {
			domains = append(domains, domain.Name)
		}
	}
	unmatched := slices.Clone(egress.Services)
	for _, rule := range rules {
		if len(rule.To) == 0 || rule.To[0].NamespaceSelector == nil || rule.To[0].PodSelector == nil {
			continue
		}
		namespace, pods := rule.To[0].NamespaceSelector.MatchLabels[corev1.LabelMetadataName], rule.To[0].PodSelector.MatchLabels
		ports := portsOf(rule)
		listed := slices.IndexFunc(unmatched, func(s v1alpha1.ServiceRule) bool { return s.Namespace == namespace && slices.Equal(s.Ports, ports) })
		switch {
		case pods[api.LabelComponent] == "router":
			values["paddockNamespace"] = namespace
		case namespace == "kube-system" && slices.Contains(ports, 53):
			values["dns"], resolvers = true, append(resolvers, addressesOf(rule)...)
		case listed >= 0 && len(pods) > 0 && len(ports) > 0:
			services = append(services, map[string]any{"name": unmatched[listed].Name, "namespace": namespace, "podLabels": pods, "ports": ports})
			unmatched = slices.Delete(unmatched, listed, listed+1)
		}
	}
	values["domains"], values["resolvers"], values["services"] = domains, resolvers, services
	return values
}

func portsOf(rule networkingv1.NetworkPolicyEgressRule) (ports []v1alpha1.Port) {
	for _, port := range rule.Ports {
		if port.Port != nil {
			ports = append(ports, v1alpha1.Port(port.Port.IntVal))
		}
	}
	return ports
}

func addressesOf(rule networkingv1.NetworkPolicyEgressRule) (addresses []string) {
	for _, peer := range rule.To {
		if peer.IPBlock != nil {
			address, _, _ := strings.Cut(peer.IPBlock.CIDR, "/")
			addresses = append(addresses, address)
		}
	}
	return addresses
}
