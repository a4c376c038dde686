// Package sandbox gives each Sandbox its pod, Service and volumes, and reports on them.
// A pass observes the cluster, has package lifecycle decide, does what was decided, and stores the status.
package sandbox

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/activity"
	"github.com/paddock-sandbox/paddock/controller/internal/admit"
	"github.com/paddock-sandbox/paddock/controller/internal/bell"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/observe"
	"github.com/paddock-sandbox/paddock/controller/internal/pace"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
	"github.com/paddock-sandbox/paddock/controller/internal/waiting"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// blockedRetry is how often a sandbox that cannot start from its snapshot checks again for a suitable node.
const blockedRetry = 30 * time.Second

// errOvertaken ends a pass whose Sandbox or pod has changed since it was read. The change triggers another pass.
var errOvertaken = errors.New("the Sandbox has changed")

// Reconciler reconciles Sandboxes other than aliases.
type Reconciler struct {
	Kube      *kubeapi.Client
	Events    kubestatus.Events
	Gate      *pace.Gate
	Admission *admit.Admission
	Waiting   *waiting.Keeper
	// Bell requeues a Sandbox.
	Bell     *bell.Bell
	Clock    clock.PassiveClock
	Policies *policy.Reconciler
	Pods     podspec.Settings
	Prober   *activity.Prober
	Observer *observe.Sleep
	// ImageVolumes reports whether new pods can mount an image.
	ImageVolumes func(context.Context) bool

	retries    kubestatus.Retries
	podCreated *cache.Expiring // UIDs of Sandboxes whose pod may exist though the cache lacks it
	failures   *cache.Expiring // Sandbox UID to failureStreak
	eventReads flowcontrol.PassiveRateLimiter
	// eventsBackoff holds the namespaces whose Events were slow to list, and are not read for a while.
	eventsBackoff *cache.Expiring
}

// pass is one reconciliation of one Sandbox: what it observed, and the results that go into the status.
type pass struct {
	*Reconciler
	observation

	wait time.Duration
	// held says what the Sandbox waits for before it may have a pod, if anything.
	held string
	// crowded means that the Sandbox is asked to sleep, to make room for another.
	crowded bool
	service *corev1.Service
	fence   policy.Fence
	ability *lifecycle.Ability
}

// Reconcile moves one Sandbox towards its spec.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var sandbox agents.Sandbox
	err := r.Kube.Get(ctx, request.NamespacedName, &sandbox)
	if err != nil || sandbox.DeletionTimestamp != nil || r.Kube.NamespaceTerminating(ctx, sandbox.Namespace) {
		r.Admission.Leave(request.NamespacedName)
		r.Waiting.Forget(waiting.User{NamespacedName: request.NamespacedName})
		return r.retries.Result(request, 0, client.IgnoreNotFound(err))
	}
	if ownership.AliasOf(&sandbox) != "" || r.Kube.Stale(&sandbox) ||
		(ownership.Pool(&sandbox) != nil && r.Gate.Hold(&sandbox, r.Bell)) {
		return reconcile.Result{}, nil
	}

	p := &pass{Reconciler: r, observation: observation{sandbox: &sandbox, now: r.Clock.Now(), stored: storedRecord(&sandbox.Status)}}
	if p.rules, err = r.Policies.LifecycleOf(ctx, &sandbox); err != nil {
		return r.retries.Result(request, 0, err)
	}
	decision, err := p.converge(ctx)
	if errors.Is(err, errOvertaken) {
		return reconcile.Result{}, nil
	}
	// A conflict says only that the cache is behind, which is nothing to report.
	if !apierrors.IsConflict(err) {
		if saveErr := p.saveStatus(ctx, decision, err); saveErr != nil {
			err = client.IgnoreNotFound(saveErr)
		} else if err == nil && p.expired() && sandbox.Spec.ShutdownPolicy == agents.Delete {
			err = r.Kube.RemoveUnchanged(ctx, &sandbox)
		}
	}
	return r.retries.Result(request, p.wait, err)
}

// converge takes one step, and returns the decision that the status is to record.
func (p *pass) converge(ctx context.Context) (lifecycle.Decision, error) {
	undecided := lifecycle.Decision{Record: p.stored}
	if err := p.observe(ctx); err != nil {
		return undecided, err
	}
	dependencies := p.syncService(ctx)
	if !p.expired() {
		dependencies = errors.Join(dependencies, p.syncVolumes(ctx))
	}
	facts := p.facts(ctx)
	decision := lifecycle.Step(facts)
	defer p.requestWaitingPod(ctx, waiting.User{NamespacedName: client.ObjectKeyFromObject(p.sandbox)}, facts)
	defer p.tellAdmission()
	// A Service or volume that fails keeps a pod from starting, but not from stopping or being fenced.
	if decision.Action == lifecycle.StartPod && dependencies != nil {
		return decision, dependencies
	}
	err := p.act(ctx, decision)
	switch problem := kubestatus.AsProblem(err); {
	case problem != nil && decision.Action == lifecycle.Save:
		decision, err = lifecycle.Refused(facts, decision.Level, problem.Message), nil
	case problem == nil && err != nil:
		decision = undecided
	}
	p.again(decision.Wait)
	return decision, errors.Join(err, dependencies)
}

func (p *pass) act(ctx context.Context, decision lifecycle.Decision) error {
	if decision.DropSnapshot {
		if err := p.dropSnapshot(ctx); err != nil {
			return err
		}
	}
	if decision.Blocked != "" {
		p.again(blockedRetry)
		return kubestatus.Problemf(api.ReasonSnapshotUnavailable, "%s", decision.Blocked)
	}
	switch decision.Action {
	case lifecycle.StartPod:
		return p.startPod(ctx, decision)
	case lifecycle.TendPod:
		return p.tendPods(ctx)
	case lifecycle.AskActivity:
		p.askActivity(ctx)
		return p.tendPods(ctx)
	case lifecycle.AcknowledgeCrash:
		return p.acknowledgeCrash(ctx)
	case lifecycle.Save:
		return p.requestSave(ctx, decision.Level)
	case lifecycle.HurrySave:
		return p.hurrySave(ctx)
	case lifecycle.StopPod:
		return p.removePods(ctx, podspec.GracePeriod(&p.sandbox.Spec.PodTemplate.Spec))
	case lifecycle.KillPod:
		return p.removePods(ctx, 0)
	case lifecycle.ReplacePod:
		return p.replacePod(ctx)
	default:
		return p.fencePods(ctx)
	}
}

// again asks for another pass no later than after wait.
func (p *pass) again(wait time.Duration) { p.wait = kubestatus.Sooner(p.wait, wait) }
