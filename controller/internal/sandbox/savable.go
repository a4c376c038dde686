package sandbox

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// abilityOf returns what can be saved of the pod. The result is cached for the pass, which asks about one pod at most,
// because computing it hashes the whole podTemplate.
func (p *pass) abilityOf(ctx context.Context, pod *corev1.Pod) lifecycle.Ability {
	if p.ability == nil {
		p.ability = new(snapshot.AbilityOf(p.Pods, p.sandbox, pod, p.Kube.Node(ctx, pod.Spec.NodeName)))
	}
	return *p.ability
}

func (p *pass) setSavable(ctx context.Context, c kubestatus.Conditions) {
	pod := p.pod()
	if pod == nil {
		meta.RemoveStatusCondition(c.List, api.ConditionSavable)
		return
	}
	note := p.abilityOf(ctx, pod).Savable(p.rules.SuspendMode)
	status := metav1.ConditionFalse
	if note.Reason == api.ReasonMemory || note.Reason == api.ReasonFiles {
		status = metav1.ConditionTrue
	}
	c.Set(api.ConditionSavable, status, note.Reason, note.Message)
}

// setOutdated marks a spare whose pod cannot save its files although a new pod could, so that its pool replaces it.
func (p *pass) setOutdated(c kubestatus.Conditions) {
	if pod := p.pod(); pod != nil && ownership.Pool(p.sandbox) != nil && !podspec.KeepsFiles(pod) &&
		p.Pods.WhyNotFiles(p.sandbox) == "" {
		c.Set(api.ConditionOutdated, metav1.ConditionTrue, api.ReasonUnsavable,
			"The spare's files cannot be saved, so its pool replaces it.")
		return
	}
	meta.RemoveStatusCondition(c.List, api.ConditionOutdated)
}
