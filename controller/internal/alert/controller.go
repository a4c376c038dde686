// Package alert responds to what the nodes report of sandboxes, and keeps the record to a size.
package alert

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// Reconciler decides the response to each SandboxAlert. A quarantine is then package sandbox's to keep.
type Reconciler struct {
	Kube     *kubeapi.Client
	Clock    clock.PassiveClock
	Policies *policy.Reconciler
	Recorder *Recorder

	retries kubestatus.Retries
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	r.retries = kubestatus.NewRetries()
	return errors.Join(r.registerPruner(mgr), builder.ControllerManagedBy(mgr).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8, RateLimiter: kubestatus.Backoff()}).
		For(&v1alpha1.SandboxAlert{}).
		Complete(r))
}

// Reconcile stores the response before it acts, so that a new leader can finish the job.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var alert v1alpha1.SandboxAlert
	err := r.Kube.Get(ctx, request.NamespacedName, &alert)
	if err == nil && alert.Status.Response == "" && !r.Kube.Stale(&alert) {
		err = r.decide(ctx, &alert)
	}
	if err == nil && alert.Status.Response == v1alpha1.ResponseDelete {
		err = r.destroy(ctx, &alert)
	}
	return r.retries.Result(request, 0, client.IgnoreNotFound(err))
}

func (r *Reconciler) decide(ctx context.Context, alert *v1alpha1.SandboxAlert) error {
	alert.Status.Response = v1alpha1.ResponseRecord
	sandbox, err := r.sandbox(ctx, r.Kube.Live, alert)
	if err != nil {
		return err
	}
	if sandbox == nil {
		alert.Status.Message = "The sandbox was gone."
	} else if ran, err := r.ranOnReporter(ctx, alert, sandbox); err != nil {
		return err
	} else if !ran {
		sandbox = nil
		alert.Status.Message = fmt.Sprintf("The sandbox has no pod on node %q, which reported this.", alert.Spec.NodeName)
	} else {
		if claim := ownership.Claim(sandbox); claim != nil {
			alert.Status.ClaimName = claim.Name
		}
		if alert.Status.Response, err = r.Policies.ResponseTo(ctx, sandbox, alert.Spec.Priority); err != nil {
			return err
		}
	}
	if err := r.Kube.SaveStatus(ctx, alert); err != nil {
		return err
	}
	r.Recorder.record(alert, sandbox)
	return nil
}

// sandbox returns nil if the alert's Sandbox is gone, whatever has its name now.
func (r *Reconciler) sandbox(ctx context.Context, from client.Reader, alert *v1alpha1.SandboxAlert) (*agents.Sandbox, error) {
	var sandbox agents.Sandbox
	if err := from.Get(ctx, kubeapi.KeyInNamespace(alert, alert.Spec.SandboxName), &sandbox); err != nil ||
		sandbox.UID != alert.Spec.SandboxUID {
		return nil, client.IgnoreNotFound(err)
	}
	return &sandbox, nil
}

// ranOnReporter reports whether the sandbox ran on the node that sent the alert. This keeps a compromised node from
// stopping other nodes' sandboxes.
func (r *Reconciler) ranOnReporter(ctx context.Context, alert *v1alpha1.SandboxAlert, sandbox *agents.Sandbox) (bool, error) {
	var pod corev1.Pod
	err := r.Kube.Live.Get(ctx, kubeapi.KeyInNamespace(alert, alert.Spec.PodName), &pod)
	if err == nil && metav1.IsControlledBy(&pod, sandbox) && pod.Spec.NodeName == alert.Spec.NodeName {
		return true, nil
	} else if client.IgnoreNotFound(err) != nil {
		return false, err
	}
	// It may have fallen asleep since, and would wake with the same processes.
	var saved v1alpha1.SandboxSnapshot
	err = r.Kube.Live.Get(ctx, kubeapi.KeyInNamespace(alert, snapshot.SleepName(sandbox)), &saved)
	return err == nil && saved.Status.Origin.NodeName == alert.Spec.NodeName, client.IgnoreNotFound(err)
}

// destroy deletes the pods, the claim and then the Sandbox. The Sandbox goes last, because a retry continues only while
// it exists.
func (r *Reconciler) destroy(ctx context.Context, alert *v1alpha1.SandboxAlert) error {
	sandbox, err := r.sandbox(ctx, r.Kube, alert)
	if sandbox == nil {
		return err
	}
	pods, err := r.Kube.PodsOf(ctx, sandbox)
	errs := []error{err}
	for i := range pods {
		errs = append(errs, r.Kube.RemovePod(ctx, &pods[i], 0))
	}
	if owner := ownership.Claim(sandbox); owner != nil {
		claim := &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: owner.Name, UID: owner.UID}}
		if err := r.Kube.Remove(ctx, claim); !apierrors.IsConflict(err) {
			errs = append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return r.Kube.Remove(ctx, sandbox)
}
