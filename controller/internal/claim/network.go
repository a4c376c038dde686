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

// checkNetwork holds the claim's own network settings against a policy. inForce is the text of those that the sandbox has already.
func (p *pass) checkNetwork(ctx context.Context, reader client.Reader, policyName, inForce string) (policy.Needs, error) {
	request, err := egresswire.ParseRequest(p.claim.Annotations[api.AnnotationNetwork])
	if err != nil {
		return policy.Needs{}, kubestatus.Problemf(api.ReasonNetworkRefused, "The annotation %s cannot be used: %v.", api.AnnotationNetwork, err)
	}
	before, _ := egresswire.ParseRequest(inForce) // One that cannot be read allows nothing.
	return p.Policies.CheckRequest(ctx, reader, kubeapi.KeyInNamespace(p.claim, policyName), request, before)
}

// syncNetwork passes an edit of the claim's network settings on to its Sandbox, whole or not at all.
// A refusal is kept for the claim's status, since the sandbox runs on with the settings that it had.
func (p *pass) syncNetwork(ctx context.Context, sandbox *agents.Sandbox) error {
	// The cache may lack the last edit, and the claim must not be told that its settings are in force on the strength of that.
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
	// The policy is read afresh, because a client gives up at a refusal.
	needs, err := p.checkNetwork(ctx, p.Kube.Live, fence.Policy, sandbox.Annotations[api.AnnotationNetwork])
	if err != nil {
		return err
	}
	pods, err := p.Kube.PodsOf(ctx, sandbox)
	if err == nil && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !needs.Reaches(&pod) }) {
		return kubestatus.Problemf(api.ReasonNetworkRefused,
			"These settings need the proxy, and this sandbox's pod started without it. Suspend the sandbox, change them, and resume it.")
	}
	return err
}

func (p *pass) setNetworkApplied(conditions kubestatus.Conditions) {
	text, asks := p.claim.Annotations[api.AnnotationNetwork]
	switch {
	case !asks:
		meta.RemoveStatusCondition(conditions.List, api.ConditionNetworkApplied)
	case p.networkRefusal != nil:
		conditions.Set(api.ConditionNetworkApplied, metav1.ConditionFalse, api.ReasonNetworkRefused, egresswire.AnswerPrefix(text)+p.networkRefusal.Message)
	default:
		conditions.Set(api.ConditionNetworkApplied, metav1.ConditionTrue, api.ReasonApplied, egresswire.AnswerPrefix(text)+"It is in force.")
	}
}
