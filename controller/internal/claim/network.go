package claim

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// checkNetwork validates the claim's network settings against a policy. inForce is the text of the settings that the
// sandbox already has.
func (p *pass) checkNetwork(ctx context.Context, reader client.Reader, policyName, inForce string) (policy.Needs, error) {
	request, err := egresswire.ParseRequest(p.claim.Annotations[api.AnnotationNetwork])
	if err != nil {
		return policy.Needs{}, kubestatus.Problemf(api.ReasonNetworkRefused,
			"The annotation %s cannot be used: %v.", api.AnnotationNetwork, err)
	}
	before, _ := egresswire.ParseRequest(inForce) // One that cannot be read allows nothing.
	return p.Policies.CheckRequest(ctx, reader, kubeapi.KeyInNamespace(p.claim, policyName), request, before)
}

// syncNetwork copies an edit of the claim's network settings to its Sandbox, in full or not at all. If the edit is
// refused, the sandbox keeps its old settings and the refusal goes into the claim's status.
func (p *pass) syncNetwork(ctx context.Context, sandbox *agents.Sandbox) error {
	// Wait for the cache. A stale Sandbox could make the claim report NetworkApplied for settings that are not in
	// force.
	if _, asks := p.claim.Annotations[api.AnnotationNetwork]; asks && p.Kube.Stale(sandbox) && p.committed() {
		return errWaiting
	}
	if blueprint.NetworkOf(sandbox, p.claim) == sandbox.Annotations[api.AnnotationNetwork] {
		return nil
	}
	err := p.checkNetworkEdit(ctx, sandbox)
	if p.networkRefusal = kubestatus.AsProblem(err); p.networkRefusal != nil {
		return nil
	} else if err != nil {
		return err
	}
	edited := sandbox.DeepCopy()
	return client.IgnoreNotFound(p.Kube.Edit(ctx, edited, func() { blueprint.SetNetwork(edited, p.claim) }))
}

func (p *pass) checkNetworkEdit(ctx context.Context, sandbox *agents.Sandbox) error {
	fence, err := p.Policies.FenceOf(ctx, sandbox)
	if err != nil {
		return err
	}
	// Read the policy from the API server, because a client gives up at the first refusal.
	needs, err := p.checkNetwork(ctx, p.Kube.Live, fence.Policy, sandbox.Annotations[api.AnnotationNetwork])
	if err != nil {
		return err
	}
	pods, err := p.Kube.PodsOf(ctx, sandbox)
	if err == nil && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !needs.Reaches(&pod) }) {
		return kubestatus.Problemf(api.ReasonNetworkRefused,
			"These settings need the proxy, and this sandbox's pod started without it. "+
				"Suspend the sandbox, change them, and resume it. "+
				"The commands are `paddock suspend -n %s %s` and `paddock resume -n %[1]s %[2]s`.", p.claim.Namespace, p.claim.Name)
	}
	return err
}

func (p *pass) setNetworkApplied(conditions kubestatus.Conditions) {
	text, asks := p.claim.Annotations[api.AnnotationNetwork]
	switch {
	case !asks:
		meta.RemoveStatusCondition(conditions.List, api.ConditionNetworkApplied)
	case p.networkRefusal != nil:
		conditions.Set(api.ConditionNetworkApplied, metav1.ConditionFalse, api.ReasonNetworkRefused,
			egresswire.AnswerPrefix(text)+p.networkRefusal.Message)
	default:
		conditions.Set(api.ConditionNetworkApplied, metav1.ConditionTrue, api.ReasonApplied,
			egresswire.AnswerPrefix(text)+"It is in force.")
	}
}
