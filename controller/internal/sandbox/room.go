package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/admit"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

const (
	// roomPatience is how long a sandbox waits for others to sleep before it counts as stuck.
	roomPatience = time.Minute
	// quotaRetry is the time between tries at a pod for which room is being made. A quota's change brings no event.
	quotaRetry = 500 * time.Millisecond

	heldForNode = "The sandbox waits for its turn, because its nodes are starting many others."
)

func (o *observation) group() admit.Group {
	return admit.Group{Namespace: o.sandbox.Namespace, Policy: kubeapi.PolicyOf(o.sandbox)}
}

// awaitRoom holds the Sandbox while its policy has as many awake as it allows.
func (p *pass) awaitRoom() error {
	if p.rules.MaxAwake == 0 {
		return nil
	}
	ok, waited := p.Admission.MayWake(p.sandbox, p.group(), p.rules.MaxAwake)
	if ok {
		return nil
	}
	p.held = fmt.Sprintf("SandboxPolicy %q allows %d sandboxes awake, so this one waits for another to fall asleep.", p.group().Policy, p.rules.MaxAwake)
	if waited < roomPatience {
		p.again(roomPatience - waited)
		return nil
	}
	return kubestatus.Problemf(api.ReasonTooManyAwake, "%s The others are in use or would lose work. Release or suspend some, or raise the policy's maxAwake.", p.held)
}

// podRefused makes room if that is what the pod lacks. While room is on its way, nobody is needed and nothing is reported.
func (p *pass) podRefused(ctx context.Context, err error) error {
	p.Admission.Started(p.sandbox)
	problem, wanted := kubestatus.AsProblem(err), ownership.Pool(p.sandbox) == nil
	if problem == nil || !strings.Contains(problem.Message, "exceeded quota") {
		return err
	}
	if p.Admission.NoteFull(p.sandbox.Namespace, wanted); !wanted {
		return err
	}
	p.held = "The namespace's quota is full, so the sandbox waits while room is made."
	coming, waited := p.Admission.MakeRoom(p.sandbox, p.hasSurplus(ctx))
	if !coming {
		return err
	}
	if p.again(quotaRetry); waited > roomPatience {
		return err
	}
	return nil
}

// hasSurplus reports whether the namespace has pods that are only there in case, and that make way when it is full.
func (p *pass) hasSurplus(ctx context.Context) bool {
	var pools extensions.SandboxWarmPoolList
	_ = p.Kube.List(ctx, &pools, client.InNamespace(p.sandbox.Namespace), client.UnsafeDisableDeepCopy) // Listing the cache fails only at shutdown.
	return len(p.Kube.WaitingPods(p.sandbox.Namespace)) > 0 || slices.ContainsFunc(pools.Items, func(pool extensions.SandboxWarmPool) bool {
		return pool.Status.Replicas > ptr.Deref(pool.Spec.Replicas, 1)
	})
}

// tellAdmission follows each decision.
func (p *pass) tellAdmission() {
	if p.held == "" {
		p.Admission.Leave(client.ObjectKeyFromObject(p.sandbox))
	}
	if len(p.pods) == 0 {
		p.Admission.Stopped(p.sandbox)
	}
	if group := p.group(); group.Policy != "" {
		p.Admission.Enforce(group, p.rules.MaxAwake)
	}
	// The scheduler tells a full node from an unsuitable one only in words.
	if t := p.trouble; t != nil && t.Reason == api.ReasonUnschedulable && (strings.Contains(t.Message, "Insufficient") || strings.Contains(t.Message, "Too many pods")) {
		p.Admission.NoteFull(p.sandbox.Namespace, false)
	}
}
