package sandbox

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/controller/internal/waiting"
	"github.com/paddock-sandbox/paddock/internal/wire/alertwire"
)

// waitingShape returns the kind of waiting pod (one started ahead of a wake or fork) that could carry out the decision,
// if any. It ignores errors, which are reported when the Sandbox falls back to creating a pod.
func (p *pass) waitingShape(ctx context.Context, decision lifecycle.Decision) (shape podspec.Shape, ok bool) {
	if p.Waiting.PerShape == 0 || decision.Action != lifecycle.StartPod || decision.Level == lifecycle.LevelNone {
		return shape, false
	}
	var template extensions.SandboxTemplate
	key := kubeapi.KeyInNamespace(p.sandbox, p.sandbox.Annotations[api.AnnotationTemplate])
	if p.Kube.Get(ctx, key, &template, client.UnsafeDisableDeepCopy) != nil || !podspec.CanUseWaitingPod(p.sandbox, &template) {
		return shape, false
	}
	inputs, err := p.podInputs(ctx)
	if err == nil {
		shape, err = inputs.settings.WaitingShape(p.restoreFrom(decision), p.sandbox, &template, inputs.namespace, inputs.network)
	}
	return shape, err == nil
}

// requestWaitingPod tells the keeper which kind of pod the sandbox would need if it woke now, so that one can be
// started ahead.
func (p *pass) requestWaitingPod(ctx context.Context, user waiting.User, facts lifecycle.Facts) {
	if from := cmp.Or(p.snapshot, p.fork); from != nil && len(p.pods) == 0 {
		facts.Requested, facts.Suspended = true, false
		if shape, ok := p.waitingShape(ctx, lifecycle.Step(facts)); ok {
			p.Waiting.Want(user, shape, snapshot.Readiness(from).LastTransitionTime.Time)
			return
		}
	}
	p.Waiting.Forget(user)
}

// takeWaitingPod reports whether it has found a pod to take over. Both of its writes are conditional.
func (p *pass) takeWaitingPod(ctx context.Context, decision lifecycle.Decision) (found bool, err error) {
	shape, ok := p.waitingShape(ctx, decision)
	if !ok {
		return false, nil
	}
	stopPriority, err := p.Policies.StopPriorityOf(ctx, p.sandbox)
	if err != nil {
		return true, err
	}
	pod := p.Waiting.Reserve(ctx, p.sandbox, shape.Digest).DeepCopy()
	if pod == nil {
		return false, nil
	}
	// Store the pod's name first, so that later passes can find the pod before the cache shows its new owner.
	if err := p.Kube.Edit(ctx, p.sandbox, func() {
		metav1.SetMetaDataAnnotation(&p.sandbox.ObjectMeta, api.AnnotationPodName, pod.Name)
	}); err != nil {
		return true, err
	}
	err = p.Kube.Edit(ctx, pod, func() {
		p.Pods.TakeOver(pod, p.sandbox, cmp.Or(p.snapshot, p.fork).Name, p.now)
		alertwire.SetStopPriority(&pod.ObjectMeta, stopPriority)
	})
	if err != nil {
		return !apierrors.IsNotFound(err), kubestatus.Refusal("pod", err)
	}
	p.pods = append(p.pods, *pod)
	return true, nil
}

// prepareForks requests waiting pods for the forks of a user's snapshot. It builds a fork in memory to learn which kind
// of pod one would need.
func (r *Reconciler) prepareForks(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	user, from := waiting.User{NamespacedName: request.NamespacedName, Forks: true}, &v1alpha1.SandboxSnapshot{}
	err := r.Kube.Get(ctx, request.NamespacedName, from)
	if source := from.Status.Origin.Fork; err != nil || source == nil || !source.Claimed ||
		snapshot.Readiness(from).Status != metav1.ConditionTrue {
		r.Waiting.Forget(user)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	claim := &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{
		Namespace: from.Namespace, Name: from.Name, Annotations: map[string]string{api.AnnotationSnapshot: from.Name},
	}}
	fork, err := blueprint.Fork(from, claim, blueprint.MetadataRules{})
	if err != nil {
		return reconcile.Result{}, err
	}
	p := &pass{Reconciler: r, observation: observation{sandbox: fork, fork: from, now: r.Clock.Now()}}
	p.findUnfitNodes(ctx)
	p.requestWaitingPod(ctx, user, p.facts(ctx))
	// The template, the policy and the nodes can all change what a fork needs.
	return reconcile.Result{RequeueAfter: blockedRetry}, nil
}
