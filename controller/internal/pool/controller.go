// Package pool keeps each SandboxWarmPool filled with healthy, up-to-date spares.
package pool

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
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
	"github.com/paddock-sandbox/paddock/controller/internal/pace"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// Reconciler reconciles SandboxWarmPools.
type Reconciler struct {
	Kube      *kubeapi.Client
	Events    kubestatus.Events
	Gate      *pace.Gate
	Admission *admit.Admission
	Demand    *demand.Meter
	// Bell requeues a pool.
	Bell  *bell.Bell
	Clock clock.PassiveClock

	retries kubestatus.Retries
	mu      sync.Mutex
	records map[types.NamespacedName]*record
}

// record is what the leader remembers of one pool. Only the pool's own pass touches it.
type record struct {
	uid types.UID
	// unseen holds the members that were, or may have been, created but are not in the cache yet. The value is when to
	// check for each in the API server.
	unseen map[string]time.Time
	// revision is the template's current revision. doublings counts how often the readiness grace period has been
	// doubled for it, and doubledAt is the last time. See overdue.
	revision  string
	doublings int
	doubledAt time.Time
	// warned is the reason of the last stall that was reported.
	warned  string
	savedAt time.Time
	// generation is the pool's generation when sizer last ran, or zero before the first pass.
	generation int64
	sizer      demand.Sizer
	// ceiling is the number of members for which the namespace had room. It caps the pool's size until ceilingEnd.
	ceiling    int
	ceilingEnd time.Time
	// shortSince is when the present stream of claims first left the pool short.
	shortSince time.Time
	// refusal is why the last attempt to create members failed, if the cluster refused it.
	refusal   *kubestatus.Problem
	refusedAt time.Time
	// evictedOldAt is when a rolling update last deleted an old member to make room for a new one.
	evictedOldAt time.Time
	// starting maps each member that is not Ready to when this leader created it, or to zero if another leader did.
	starting map[string]time.Time
}

// pass is one reconciliation of one pool.
type pass struct {
	*Reconciler
	*record
	pool *extensions.SandboxWarmPool
	// members includes those of an earlier template, which can still be claimed and so count in the status.
	members []*agents.Sandbox
	// size is the number of members that the pool should have. claims holds the times of the pool's recent claims.
	size          int
	claims        []time.Time
	misconfigured *kubestatus.Problem
	now           time.Time
	wait          time.Duration
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	r.retries, r.records = kubestatus.NewRetries(), map[types.NamespacedName]*record{}
	ofTemplate := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, template client.Object) []reconcile.Request {
		return r.Kube.Requests(ctx, &extensions.SandboxWarmPoolList{},
			client.InNamespace(template.GetNamespace()), client.MatchingFields{kubeapi.ByTemplate: template.GetName()})
	})
	all := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
		return r.Kube.Requests(ctx, &extensions.SandboxWarmPoolList{})
	})
	r.Admission.OnFull(func(namespace string) {
		for _, pool := range r.Kube.Requests(context.Background(), &extensions.SandboxWarmPoolList{}, client.InNamespace(namespace)) {
			r.Bell.Ring(pool.NamespacedName)
		}
	})
	return builder.ControllerManagedBy(mgr).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: kubestatus.Backoff()}).
		For(&extensions.SandboxWarmPool{}).
		Watches(&agents.Sandbox{}, kubeapi.Owner(ownership.Pool)).
		Watches(&extensions.SandboxTemplate{}, ofTemplate).
		Watches(&corev1.Node{}, all, builder.WithPredicates(kubeapi.NodeStateChanged)).
		WatchesRawSource(r.Bell).
		Complete(r)
}

// Reconcile moves one pool towards its size.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := r.Kube.CaughtUp(ctx); err != nil {
		return reconcile.Result{}, nil
	}
	var pool extensions.SandboxWarmPool
	if err := r.Kube.Get(ctx, request.NamespacedName, &pool); err != nil || pool.DeletionTimestamp != nil ||
		r.Kube.NamespaceTerminating(ctx, pool.Namespace) {
		r.mu.Lock()
		delete(r.records, request.NamespacedName)
		r.mu.Unlock()
		r.Demand.Forget(request.NamespacedName)
		return r.retries.Result(request, 0, client.IgnoreNotFound(err))
	}
	if r.Gate.Hold(&pool, r.Bell) {
		return reconcile.Result{}, nil
	}
	p := &pass{Reconciler: r, record: r.recordOf(&pool), pool: &pool, now: r.Clock.Now()}
	err := p.converge(ctx)
	p.warnOfStall(err)
	if statusErr := p.saveStatus(ctx); statusErr != nil {
		err = statusErr
	}
	return r.retries.Result(request, p.wait, err)
}

func (r *Reconciler) recordOf(pool *extensions.SandboxWarmPool) *record {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := client.ObjectKeyFromObject(pool)
	if known := r.records[key]; known == nil || known.uid != pool.UID {
		r.records[key] = &record{uid: pool.UID, unseen: map[string]time.Time{}}
	}
	return r.records[key]
}

func (p *pass) converge(ctx context.Context) error {
	// Settle unseen members before listing. A member that reaches the cache in between is then counted twice, which is
	// safer than missing it.
	settleErr := p.settleUnseen(ctx)
	if p.members = p.Kube.SandboxesOf(p.pool); settleErr != nil {
		return settleErr
	}
	p.timeStarts()
	p.chooseSize()
	name := p.pool.Spec.SandboxTemplateRef.Name
	var template extensions.SandboxTemplate
	if err := p.Kube.Get(ctx, kubeapi.KeyInNamespace(p.pool, name), &template); apierrors.IsNotFound(err) {
		if err := p.remove(ctx, p.surplus(p.members)); err != nil {
			return err
		}
		return kubestatus.Problemf(api.ReasonTemplateNotFound,
			"There is no SandboxTemplate %q in namespace %s. Create it, or correct sandboxTemplateRef. "+
				"List the templates with `paddock template list -n %[2]s`.", name, p.pool.Namespace)
	} else if err != nil {
		return err
	}
	if revision := blueprint.Revision(&template); revision != p.revision {
		p.revision, p.doublings, p.refusal = revision, 0, nil
	}
	current, replaced := p.planRollingUpdate()
	doomed := p.unfit(ctx, current)
	if len(doomed) == 0 {
		doomed = p.surplus(current)
	}
	if err := p.remove(ctx, append(doomed, replaced...)); err != nil {
		return err
	}
	return p.fill(ctx, &template, len(current))
}

// again asks for another pass no later than after wait.
func (p *pass) again(wait time.Duration) { p.wait = kubestatus.Sooner(p.wait, wait) }
