package doctor

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock-sandbox/paddock/api"
)

// ciliumPolicy holds the fields of a CiliumNetworkPolicy or CiliumClusterwideNetworkPolicy that say which pods it
// allows traffic for.
type ciliumPolicy struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              ciliumRule   `json:"spec"`
	Specs             []ciliumRule `json:"specs"`
}

type ciliumRule struct {
	EndpointSelector *metav1.LabelSelector `json:"endpointSelector"`
	Ingress          []json.RawMessage     `json:"ingress"`
	Egress           []json.RawMessage     `json:"egress"`
}

func (e *exam) checkCiliumPolicies(ctx context.Context, fenced map[string][]labels.Set) error {
	var namespaces corev1.NamespaceList
	if err := e.Kube.List(ctx, &namespaces); err != nil {
		return err
	}
	// Cilium adds the namespace's name and labels to each pod's labels. The key "" holds the pods of all namespaces,
	// for matching cluster-wide policies.
	endpoints := map[string][]labels.Set{}
	for _, namespace := range namespaces.Items {
		inherited := labels.Set{"io.kubernetes.pod.namespace": namespace.Name, "io.cilium.k8s.policy.serviceaccount": "default"}
		for key, value := range namespace.Labels {
			inherited["io.cilium.k8s.namespace.labels."+key] = value
		}
		for _, pod := range fenced[namespace.Name] {
			endpoints[namespace.Name] = append(endpoints[namespace.Name], labels.Merge(pod, inherited))
		}
		endpoints[""] = append(endpoints[""], endpoints[namespace.Name]...)
	}
	for _, kind := range []string{"CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"} {
		policies, _, err := listForeign[ciliumPolicy](ctx, e.Kube, "cilium.io/v2", kind)
		if err != nil {
			return err
		}
		for _, policy := range policies {
			opensOne := func(rule ciliumRule) bool {
				return rule.EndpointSelector != nil && len(rule.Ingress)+len(rule.Egress) > 0 && selects(withoutSources(rule.EndpointSelector), endpoints[policy.Namespace])
			}
			if policy.Labels[api.LabelSandbox] != "true" && slices.ContainsFunc(append(policy.Specs, policy.Spec), opensOne) {
				e.add(Failed, "The "+kind+" "+strings.TrimPrefix(nameOf(&policy), "/")+" opens sandboxes further than their SandboxPolicy.", fixSelector)
			}
		}
	}
	return nil
}

// withoutSources strips Cilium's source prefixes "k8s:" and "any:" from a selector's keys, so that k8s:app becomes app.
// A key with any other source prefix matches no pod.
func withoutSources(selector *metav1.LabelSelector) *metav1.LabelSelector {
	plain := func(key string) string {
		return strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(key, "k8s:"), "any:"), ":", ".")
	}
	result := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for key, value := range selector.MatchLabels {
		result.MatchLabels[plain(key)] = value
	}
	delete(result.MatchLabels, "io.cilium.k8s.policy.cluster") // Assume that it names this cluster.
	for _, expression := range selector.MatchExpressions {
		expression.Key = plain(expression.Key)
		result.MatchExpressions = append(result.MatchExpressions, expression)
	}
	return result
}
