package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// A quarantine is a suspension that the Sandbox's owner has no say in. It lasts while an alert holds the
// Sandbox, and differs in that the pod stops even if it cannot be saved.

// findQuarantine notes the first of the alerts that hold the Sandbox.
func (p *pass) findQuarantine(ctx context.Context) error {
	alerts, err := p.Kube.AlertsHolding(ctx, p.sandbox)
	if len(alerts) == 0 {
		return err
	}
	if slices.ContainsFunc(alerts, func(a v1alpha1.SandboxAlert) bool { return a.Status.Response == v1alpha1.ResponseDelete }) {
		return errOvertaken
	}
	p.quarantine = new(slices.MinFunc(alerts, func(a, b v1alpha1.SandboxAlert) int {
		return cmp.Or(a.Spec.Time.Compare(b.Spec.Time.Time), cmp.Compare(a.Name, b.Name))
	}))
	return nil
}

func (o *observation) quarantinedFor() time.Duration {
	if stored := meta.FindStatusCondition(o.sandbox.Status.Conditions, api.ConditionQuarantined); stored != nil {
		return o.now.Sub(stored.LastTransitionTime.Time)
	}
	return 0
}

func (p *pass) quarantineMessage() string {
	return fmt.Sprintf("The sandbox is quarantined after the alert %q. "+
		"An operator can see it with `paddock alerts -n %s %s`, and end it with `paddock alerts release`.",
		p.quarantine.Spec.Rule, p.sandbox.Namespace, p.sandbox.Name)
}

func (p *pass) setQuarantined(c kubestatus.Conditions) {
	if p.quarantine == nil {
		meta.RemoveStatusCondition(c.List, api.ConditionQuarantined)
		return
	}
	c.Set(api.ConditionQuarantined, metav1.ConditionTrue, api.ReasonQuarantined, p.quarantineMessage())
}
