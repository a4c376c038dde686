package doctor

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// fenceLooks is the most times that a sandbox dials its targets. The attempts are a second apart, which gives a slow
// CNI time to apply a policy.
const fenceLooks = 10

// lookUntil makes the sandbox dial its targets again until done returns true, or until it has tried fenceLooks times.
func (p *probe) lookUntil(ctx context.Context, done func(open, shut []string) bool) error {
	for looks := 1; !done(p.surprises()) && looks < fenceLooks; looks++ {
		time.Sleep(time.Second)
		if err := p.inspect(ctx, p.sandbox); err != nil {
			return err
		}
	}
	return nil
}

func (e *exam) checkFence(ctx context.Context) (string, error) {
	if !e.settings.FenceCheck {
		e.add(Warning, "Sandboxes start without proving their fence.", "Set global.network.fenceCheck=true.")
	}
	openAtFirst := make([][]string, len(e.probes))
	errs := atOnce(e.probes, func(i int, p *probe) error {
		openAtFirst[i], _ = p.surprises()
		return p.lookUntil(ctx, func(open, shut []string) bool { return len(open)+len(shut) == 0 })
	})
	for i, p := range e.probes {
		switch open, shut := p.surprises(); {
		case len(open) > 0:
			e.addFor(p.node, Failed, "A sandbox reached "+some(open)+".", fixFence)
		case errs[i] != nil:
			e.addFor(p.node, Failed, "A sandbox could not be asked again: "+errs[i].Error(), "Mend any failure above, and run doctor again.")
		case len(shut) > 0:
			e.addFor(p.node, Failed, "A sandbox cannot reach "+some(shut)+", which every policy allows.",
				e.fixUnreachableEgress("Check that egress is ready, and that no policy of yours denies it."))
		case len(openAtFirst[i]) > 0:
			e.addFor(p.node, Warning, "A new sandbox reached "+some(openAtFirst[i])+" before the CNI fenced it.",
				"Keep the fence check on, and give templates the guest, which waits for it.")
		}
	}
	return e.onEach("a sandbox reaches neither the Kubernetes API nor the router."), nil
}

// checkPortRanges tests whether the CNI supports endPort. It allows doctor's own sandboxes a port range with egress's
// canary port in the middle, and checks that the canary becomes reachable.
func (e *exam) checkPortRanges(ctx context.Context) (string, error) {
	p := e.probes[0]
	if open, _ := p.surprises(); slices.Contains(open, canary) || !slices.ContainsFunc(p.targets, func(t target) bool { return t.name == canary }) {
		e.add(Skipped, "It needs egress's canary, and a fence that keeps sandboxes from that.", "")
		return "", nil
	}
	policy := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: e.probeNamespace, Name: "port-range"}, Spec: networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
		PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{api.LabelSandbox: "true"}},
		Egress: []networkingv1.NetworkPolicyEgressRule{{
			To: []networkingv1.NetworkPolicyPeer{{
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: e.Router.Namespace}},
				PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{api.LabelComponent: "egress"}},
			}},
			Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(egresswire.CanaryPort - 1)), EndPort: new(int32(egresswire.CanaryPort + 1))}},
		}},
	}}
	if err := e.Kube.Create(ctx, policy); err != nil {
		return "", err
	}
	reached := func(open, _ []string) bool { return slices.Contains(open, canary) }
	if err := errors.Join(p.lookUntil(ctx, reached), e.Kube.Delete(ctx, policy)); err != nil {
		return "", err
	}
	if !reached(p.surprises()) {
		e.add(Warning, "The CNI ignores endPort. A policy's entry that lists no ports then opens two of them, not all.",
			"Upgrade the CNI, or list the ports in each entry of your SandboxPolicies.")
	}
	return "The CNI opens ranges of ports.", nil
}
