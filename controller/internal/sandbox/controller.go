// Package sandbox gives each Sandbox its pod, Service and volumes, and reports on them.
package sandbox

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/observe"
	"github.com/paddock-sandbox/paddock/controller/internal/pace"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
	"github.com/paddock-sandbox/paddock/controller/internal/store"
	"github.com/paddock-sandbox/paddock/internal/role"
)

// quietStart is how long a spare may start without a status: nobody waits on it, and it saves a write.
const quietStart = 10 * time.Second

// Reconciler reconciles Sandboxes other than aliases.
type Reconciler struct {
	Store    *store.Store
	Events   report.Events
	Gate     *pace.Gate
	Clock    clock.PassiveClock
	Policies *policy.Reconciler
	Pods     podspec.Settings
	Observer *observe.Sleep
	// ImageVolumes reports whether new pods can mount an image.
	ImageVolumes func(context.Context) bool

	retries    report.Retries
	backlog    *pace.Backlog
	podCreated *cache.Expiring // UIDs of Sandboxes whose pod may exist though the cache lacks it
	failures   *cache.Expiring // Sandbox UID to failureStreak
	eventReads flowcontrol.PassiveRateLimiter
}

// pass is one reconciliation. Its steps note what they find, and the status is derived from that at the end.
type pass struct {
	*Reconciler
	sandbox *agents.Sandbox
	now     time.Time
	wait    time.Duration

	// pods are the Sandbox's own; podsKnown says that the list can be trusted.
	pods      []corev1.Pod
	podsKnown bool
	// stranger is a pod that has the Sandbox's name but another owner, or none.
	stranger *corev1.Pod
	service  *corev1.Service
	fence    policy.Fence
	// trouble is what is wrong with a pod that exists.
	trouble *report.Problem

	lifecycle   policy.Lifecycle
	wakefulness wakefulness
	// snapshot is the Sandbox's sleep snapshot, if it has one.
	snapshot *v1alpha1.SandboxSnapshot
	memory   memoryNote
	// quarantine is the alert that holds the Sandbox stopped, if any.
	quarantine *v1alpha1.SandboxAlert
}

// Reconcile moves one Sandbox towards its spec.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var sandbox agents.Sandbox
	if err := r.Store.Get(ctx, request.NamespacedName, &sandbox); err != nil {
		return r.retries.Result(request, 0, client.IgnoreNotFound(err))
	}
	if sandbox.DeletionTimestamp != nil || role.AliasOf(&sandbox) != "" || r.Store.Stale(&sandbox) {
		return reconcile.Result{}, nil
	}
	if r.Store.Ending(ctx, sandbox.Namespace) {
		return r.retries.Result(request, 0, nil)
	}
	if role.Pool(&sandbox) != nil && r.Gate.Busy() {
		return reconcile.Result{RequeueAfter: pace.Retry}, nil
	}

	p := &pass{Reconciler: r, sandbox: &sandbox, now: r.Clock.Now()}
	var err error
	if p.lifecycle, err = r.Policies.LifecycleOf(ctx, &sandbox); err != nil {
		return r.retries.Result(request, 0, err)
	}
	err = p.converge(ctx)
	if errors.Is(err, errOvertaken) {
		return reconcile.Result{}, nil
	}
	// A conflict says only that the cache is behind, which is nothing to report.
	if !apierrors.IsConflict(err) {
		if saveErr := p.saveStatus(ctx, err); saveErr != nil {
			err = client.IgnoreNotFound(saveErr)
		} else if err == nil && p.expired() && sandbox.Spec.ShutdownPolicy == agents.Delete {
			err = r.Store.RemoveUnchanged(ctx, &sandbox)
		}
	}
	return r.retries.Result(request, p.wait, err)
}

func (p *pass) converge(ctx context.Context) error {
	if err := p.findQuarantine(ctx); err != nil {
		return err
	}
	p.wakefulness = p.storedWakefulness()
	if err := p.findPods(ctx); err != nil {
		return err
	}
	if p.expired() {
		return errors.Join(p.removePods(ctx), p.syncService(ctx), p.findSnapshot(ctx), p.dropSnapshot(ctx))
	}
	if end, _ := p.end(); !end.IsZero() {
		p.again(end.Sub(p.now))
	}
	// A Service or volume that fails must not keep a pod from stopping or being fenced.
	dependencies := errors.Join(p.syncService(ctx), p.syncVolumes(ctx))
	if underWay, err := p.followMemory(ctx); underWay || err != nil {
		return errors.Join(err, dependencies)
	}
	if p.wantsStop() {
		return errors.Join(p.stop(ctx), dependencies)
	}
	// Callers are held until a pod that was told to stop is gone.
	if (p.wakefulness == asleep && (len(p.pods) == 0 || p.pods[0].DeletionTimestamp == nil)) || (len(p.pods) == 0 && p.snapshot != nil) {
		p.wakefulness = waking
	}
	switch {
	case len(p.pods) > 0:
		return errors.Join(p.tendPods(ctx), p.noticeIdleness(ctx), dependencies)
	case dependencies != nil:
		return dependencies
	default:
		return p.startPod(ctx)
	}
}

// end returns when and why the Sandbox expires, or the zero time. A claimed one's lifetime is its claim's business.
func (p *pass) end() (at time.Time, why string) {
	if p.quarantine != nil {
		return at, why // Expiry would destroy the evidence.
	}
	if shutdown := p.sandbox.Spec.ShutdownTime; shutdown != nil {
		at, why = shutdown.Time, "The sandbox has reached its shutdownTime."
	}
	if lifetime := p.lifecycle.MaxLifetime; lifetime > 0 && role.Bare(p.sandbox) {
		if old := p.sandbox.CreationTimestamp.Add(lifetime); at.IsZero() || old.Before(at) {
			return old, "The sandbox has reached its policy's maxLifetime."
		}
	}
	return at, why
}

func (p *pass) expired() bool {
	end, _ := p.end()
	return !end.IsZero() && !p.now.Before(end)
}

// again asks for another pass no later than after wait.
func (p *pass) again(wait time.Duration) { p.wait = report.Sooner(p.wait, wait) }

func (p *pass) saveStatus(ctx context.Context, failure error) error {
	before := p.sandbox.Status
	after := p.status(failure)
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	quietFor := quietStart - p.now.Sub(p.sandbox.CreationTimestamp.Time)
	if role.Pool(p.sandbox) != nil && len(before.Conditions) == 0 && len(after.PodIPs) == 0 && report.StuckOn(after.Conditions) == nil && quietFor > 0 {
		p.again(quietFor)
		return nil
	}
	p.sandbox.Status = after
	if err := p.Store.SaveStatus(ctx, p.sandbox); err != nil {
		return err
	}
	p.announceMemory(before.Conditions)
	// Pools and claims tell their own users.
	if role.Bare(p.sandbox) {
		p.Events.WarnIfNewlyStuck(p.sandbox, before.Conditions, after.Conditions)
	}
	return nil
}
