package nodeauth

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// Reconciler answers the agents' adverts. Admission lets an agent write only the advert of its own node.
type Reconciler struct {
	Kube      *kubeapi.Client
	Authority *nodecert.Authority

	retries kubestatus.Retries
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	r.retries = kubestatus.NewRetries()
	return builder.ControllerManagedBy(mgr).Named("node-certificates").For(&coordinationv1.Lease{}).Complete(r)
}

// Reconcile puts the certificate for one advert's key beside it.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var lease coordinationv1.Lease
	if err := r.Kube.Get(ctx, request.NamespacedName, &lease); err != nil {
		return r.retries.Result(request, 0, client.IgnoreNotFound(err))
	}
	node, advert, ok := sleepwire.ReadAdvert(&lease)
	// The check of the name keeps an advert from getting the controller's own.
	if !ok || len(validation.IsDNS1123Subdomain(node)) > 0 {
		return reconcile.Result{}, nil
	}
	certificate, err := r.Authority.Issue(node, advert.PublicKey)
	if err != nil {
		return reconcile.Result{}, reconcile.TerminalError(err)
	}
	annotations, authority := lease.Annotations, r.Authority.PEM()
	if annotations[sleepwire.AnnotationCertificate] == certificate && annotations[sleepwire.AnnotationAuthority] == authority {
		return r.retries.Result(request, 0, nil)
	}
	annotations[sleepwire.AnnotationCertificate], annotations[sleepwire.AnnotationAuthority] = certificate, authority
	return r.retries.Result(request, 0, client.IgnoreNotFound(r.Kube.Save(ctx, &lease)))
}
