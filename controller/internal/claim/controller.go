// Package claim gives each SandboxClaim one sandbox, and ends it when the claim expires.
//
// A warm claim costs two writes. A conditional update makes the claim the owner of a spare (an unused Sandbox in a warm
// pool), and the claim's status then names that Sandbox. All other writes happen after the claim is served.
package claim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/admit"
	"github.com/paddock-sandbox/paddock/controller/internal/bell"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/demand"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/observe"
	"github.com/paddock-sandbox/paddock/controller/internal/pace"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
)

// errWaiting ends a pass without a status write. A requeue or a watch event brings the next pass.
var errWaiting = errors.New("waiting")

// Reconciler reconciles SandboxClaims.
type Reconciler struct {
	Kube      *kubeapi.Client
	Events    kubestatus.Events
	Gate      *pace.Gate
	Admission *admit.Admission
	Demand    *demand.Meter
	// Pools requeues each pool that a claim asks for a spare.
	Pools    *bell.Bell
	Clock    clock.PassiveClock
	Policies *policy.Reconciler
	Metadata blueprint.MetadataRules
	Observer *observe.Claims
	// MaxLifetime expires every claim this long after its creation. Zero means never.
	MaxLifetime time.Duration
	// AbandonedAfter expires a claim this long after its lease has run out and its last request. Zero means never.
	AbandonedAfter time.Duration

	retries kubestatus.Retries
	ledger  *ledger
	bell    bell.Bell
}

// pass is one reconciliation of one claim.
type pass struct {
	*Reconciler
	claim *extensions.SandboxClaim
	entry *entry
	now   time.Time
	wait  time.Duration
	// owned are the cached Sandboxes that the claim controls, without its alias.
	owned []*agents.Sandbox
	// networkRefusal is why an edit of the claim's network settings has not been passed on.
	networkRefusal *kubestatus.Problem
}

// Reconcile gets a sandbox for one claim and keeps its status current, or expires the claim.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := r.Kube.CaughtUp(ctx); err != nil {
		return reconcile.Result{}, nil
	}
	var claim extensions.SandboxClaim
	if err := r.Kube.Get(ctx, request.NamespacedName, &claim); err != nil || claim.DeletionTimestamp != nil ||
		r.Kube.NamespaceTerminating(ctx, claim.Namespace) {
		// The garbage collector deletes the claim's sandbox.
		r.ledger.forget(request.NamespacedName)
		return r.retries.Result(request, 0, client.IgnoreNotFound(err))
	}
	if r.Kube.Stale(&claim) {
		return reconcile.Result{}, nil
	}
	now := r.Clock.Now()
	p := &pass{Reconciler: r, claim: &claim, now: now, entry: r.ledger.open(&claim, now)}
	err := p.run(ctx)
	if errors.Is(err, errWaiting) {
		err = nil
	}
	return r.retries.Result(request, p.wait, err)
}

func (p *pass) run(ctx context.Context) error {
	p.listOwned()
	byPolicy, err := p.policyExpiry(ctx)
	if err != nil {
		return err
	}
	// A quarantined sandbox does not expire, because that would destroy the evidence.
	if expiry := p.expiry(byPolicy); expiry != nil && !slices.ContainsFunc(p.owned, quarantined) {
		if !p.now.Before(expiry.at) {
			return p.expire(ctx, expiry)
		}
		p.again(expiry.at.Sub(p.now))
	}
	// Background writes pause only for a new claim. One that already has a status may be stuck for a long time.
	if len(p.claim.Status.Conditions) == 0 {
		defer p.Gate.Serve(p.claim.Namespace)()
	}

	sandbox, err := p.find(ctx)
	switch {
	case err != nil:
	case sandbox != nil:
		if err = p.syncNetwork(ctx, sandbox); err == nil {
			err = p.checkMetadataEdit(sandbox)
		}
	case !p.committed():
		sandbox, err = p.acquire(ctx)
	}
	if errors.Is(err, errWaiting) || apierrors.IsConflict(err) || (err != nil && kubestatus.AsProblem(err) == nil && p.committed()) {
		return err
	}
	if saved, saveErr := p.saveStatus(ctx, p.status(sandbox, err)); saved || saveErr != nil {
		return cmp.Or(saveErr, err)
	}
	if err != nil {
		return err
	}
	if err := p.suspendIfDue(ctx, sandbox); err != nil {
		return err
	}
	return p.followUp(ctx, sandbox)
}

// committed reports whether the claim's status names its sandbox. Once set, that name never changes.
func (p *pass) committed() bool { return p.claim.Status.Sandbox.Name != "" }

// again asks for another pass no later than after wait.
func (p *pass) again(wait time.Duration) { p.wait = kubestatus.Sooner(p.wait, wait) }

// saveStatus writes the status if it has changed. The write is conditional, so a stale pass cannot commit a second
// sandbox.
func (p *pass) saveStatus(ctx context.Context, status extensions.SandboxClaimStatus) (saved bool, err error) {
	before := p.claim.Status
	if equality.Semantic.DeepEqual(before, status) {
		return false, nil
	}
	p.setServed(&status)
	p.claim.Status = status
	if err := p.Kube.SaveStatus(ctx, p.claim); err != nil {
		return true, client.IgnoreNotFound(err)
	}
	p.Events.WarnIfNewlyStuck(p.claim, before.Conditions, status.Conditions)
	if !p.entry.waitingSince.IsZero() && meta.IsStatusConditionTrue(status.Conditions, api.ConditionReady) {
		p.Observer.Ready(ctx, p.claim, p.entry.waitingSince, p.Clock.Now())
		p.entry.waitingSince = time.Time{}
	}
	return true, nil
}
