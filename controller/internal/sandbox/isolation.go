package sandbox

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
)

// setIsolated describes the pod as it is, not as today's settings would make it.
func (p *pass) setIsolated(c kubestatus.Conditions) {
	pod := p.pod()
	if pod == nil {
		meta.RemoveStatusCondition(c.List, api.ConditionIsolated)
		return
	}
	const (
		sharedKernel = "The pod shares the node's kernel."
		unfenced     = "Paddock does not vouch for the pod's network."
	)
	fenced, checked := podspec.Fenced(pod)
	fenced = fenced && policy.Managed(pod.Labels[api.LabelFence])
	kind, caveat := p.Pods.Runtimes.KindOf(pod.Spec.RuntimeClassName), ""
	if !checked {
		caveat = "The pod has no guest to check that its network policy is enforced."
	}
	switch {
	case kind == podspec.Runc && !fenced:
		c.Set(api.ConditionIsolated, metav1.ConditionFalse, api.ReasonUnisolatedUnfenced, sharedKernel+" "+unfenced)
	case kind == podspec.Runc:
		c.Set(api.ConditionIsolated, metav1.ConditionFalse, api.ReasonUnisolated, sharedKernel)
	case !fenced:
		c.Set(api.ConditionIsolated, metav1.ConditionFalse, api.ReasonUnfenced, unfenced)
	case kind == podspec.Kata:
		c.Set(api.ConditionIsolated, metav1.ConditionTrue, api.ReasonKata, caveat)
	default:
		c.Set(api.ConditionIsolated, metav1.ConditionTrue, api.ReasonGVisor, caveat)
	}
}

func (p *pass) setPolicyMissing(c kubestatus.Conditions) {
	if p.fence.MissingPolicy == "" {
		meta.RemoveStatusCondition(c.List, api.ConditionPolicyMissing)
		return
	}
	c.Set(api.ConditionPolicyMissing, metav1.ConditionTrue, api.ReasonPolicyNotFound,
		fmt.Sprintf("There is no SandboxPolicy %q, so nothing gets out. Create it, or correct the annotation %s.",
			p.fence.MissingPolicy, api.AnnotationPolicy))
}
