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
	// quotaRetry is the time between attempts to create a pod while room is being made. Quotas are not watched, so this
	// polls.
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
	p.held = fmt.Sprintf("SandboxPolicy %q allows %d sandboxes awake, so this one waits for another to fall asleep.",
		p.group().Policy, p.rules.MaxAwake)
	if waited < roomPatience {
		p.again(roomPatience - waited)
		return nil
	}
	return kubestatus.Problemf(api.ReasonTooManyAwake,
		"%s The others are in use or would lose work. Release or suspend some, or raise the policy's maxAwake. "+
			"List them with `paddock ls -n %s`.", p.held, p.sandbox.Namespace)
}

// podRefused handles a failure to create the pod. If a quota is full, it tries to make room, and reports no error for
// up to roomPatience while room is expected.
func (p *pass) podRefused(ctx context.Context, err error) error {
	p.Admission.Started(p.sandbox)
	problem, wanted := kubestatus.AsProblem(err), ownership.Pool(p.sandbox) == nil
	if problem == nil || !strings.Contains(problem.Message, "exceeded quota") {
		return err
	}
	err = problem.Appendf("See `kubectl describe resourcequota -n %s`.", p.sandbox.Namespace)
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

// hasSurplus reports whether the namespace has waiting pods, or spares beyond a pool's replicas. Both are removed when
// it is full.
func (p *pass) hasSurplus(ctx context.Context) bool {
	var pools extensions.SandboxWarmPoolList
	// Listing the cache fails only at shutdown.
	_ = p.Kube.List(ctx, &pools, client.InNamespace(p.sandbox.Namespace), client.UnsafeDisableDeepCopy)
	return len(p.Kube.WaitingPods(p.sandbox.Namespace)) > 0 ||
		slices.ContainsFunc(pools.Items, func(pool extensions.SandboxWarmPool) bool {
			return pool.Status.Replicas > ptr.Deref(pool.Spec.Replicas, 1)
		})
}

// tellAdmission updates the admission queues after each decision.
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
	// Only the scheduler's message distinguishes a full node from an unsuitable one.
	if t := p.trouble; t != nil && t.Reason == api.ReasonUnschedulable &&
		(strings.Contains(t.Message, "Insufficient") || strings.Contains(t.Message, "Too many pods")) {
		p.Admission.NoteFull(p.sandbox.Namespace, false)
	}
}
