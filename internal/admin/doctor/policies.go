package doctor

import (
	"context"
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

const fixSelector = "Network policies add up. Remove it, or have it select only pods without the label paddock.dev/sandbox. Open things to sandboxes with a SandboxPolicy."

func (e *exam) checkPolicies(ctx context.Context) (string, error) {
	fenced, err := e.fencedLabels(ctx)
	if err != nil {
		return "", err
	}
	var policies networkingv1.NetworkPolicyList
	var ours v1alpha1.SandboxPolicyList
	for _, list := range []client.ObjectList{&policies, &ours} {
		if err := e.Kube.List(ctx, list); err != nil {
			return "", err
		}
	}
	for _, policy := range policies.Items {
		if policy.Labels[api.LabelSandbox] != "true" && opens(policy.Spec) && selects(&policy.Spec.PodSelector, fenced[policy.Namespace]) {
			e.add(Failed, "The NetworkPolicy "+nameOf(&policy)+" opens sandboxes further than their SandboxPolicy.", fixSelector)
		}
	}
	for _, policy := range ours.Items {
		if ready := meta.FindStatusCondition(policy.Status.Conditions, api.ConditionReady); ready != nil && ready.Status != metav1.ConditionTrue {
			e.add(Warning, fmt.Sprintf("The SandboxPolicy %s is not wholly in force. %s", nameOf(&policy), ready.Message), "Correct or remove those entries.")
		}
	}
	return "No other network policy opens a sandbox.", e.checkCiliumPolicies(ctx, fenced)
}

// fencedLabels returns, by namespace, the labels of the sandboxes' pods, and of those that templates would make.
func (e *exam) fencedLabels(ctx context.Context) (map[string][]labels.Set, error) {
	pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	if err := e.Kube.List(ctx, pods, client.MatchingLabels{api.LabelSandbox: "true"}); err != nil {
		return nil, err
	}
	var templates extensions.SandboxTemplateList
	if err := e.Kube.List(ctx, &templates); err != nil {
		return nil, err
	}
	fenced := map[string][]labels.Set{}
	for _, pod := range pods.Items {
		if pod.Labels[api.LabelFence] != "unmanaged" {
			fenced[pod.Namespace] = append(fenced[pod.Namespace], pod.Labels)
		}
	}
	for _, template := range templates.Items {
		if template.Spec.NetworkPolicyManagement != extensions.Unmanaged {
			fenced[template.Namespace] = append(fenced[template.Namespace],
				labels.Merge(template.Spec.PodTemplate.Metadata.Labels, labels.Set{api.LabelSandbox: "true"}))
		}
	}
	return fenced, nil
}

func opens(spec networkingv1.NetworkPolicySpec) bool {
	return len(spec.Ingress) > 0 && slices.Contains(spec.PolicyTypes, networkingv1.PolicyTypeIngress) ||
		len(spec.Egress) > 0 && slices.Contains(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
}

// selects reports whether a selector matches any of the pods. A selector that cannot be parsed counts as a match,
// because it might be one.
func selects(written *metav1.LabelSelector, pods []labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(written)
	return slices.ContainsFunc(pods, func(pod labels.Set) bool { return err != nil || selector.Matches(pod) })
}
