package policy

import (
	"context"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// apply creates or updates a NetworkPolicy. If the cached one already matches, it makes no API request.
func (r *Reconciler) apply(ctx context.Context, want *networkingv1.NetworkPolicy) error {
	key := client.ObjectKeyFromObject(want)
	var cached, have networkingv1.NetworkPolicy
	if r.Kube.Get(ctx, key, &cached, client.UnsafeDisableDeepCopy) == nil && matches(&cached, want) {
		return nil
	}
	err := r.Kube.Live.Get(ctx, key, &have)
	switch {
	case apierrors.IsNotFound(err):
		return r.create(ctx, want)
	case err != nil || matches(&have, want):
		return err
	case ownedByTemplate(want) && !ownedByTemplate(&have):
		return kubestatus.Transientf(api.ReasonNameTaken,
			"NetworkPolicy %q exists and is not this template's, so the template's rules are not applied. Delete or rename it.",
			want.Name)
	}
	metav1.SetMetaDataLabel(&have.ObjectMeta, api.LabelSandbox, "true")
	have.OwnerReferences, have.Spec = want.OwnerReferences, want.Spec
	return kubestatus.Refusal("NetworkPolicy", r.Kube.Update(ctx, &have))
}

// create treats losing a race to another worker as a conflict, to be retried quietly.
func (r *Reconciler) create(ctx context.Context, policy *networkingv1.NetworkPolicy) error {
	err := r.Kube.Create(ctx, policy)
	if apierrors.IsAlreadyExists(err) {
		return apierrors.NewConflict(networkingv1.Resource("networkpolicies"), policy.Name, err)
	}
	return kubestatus.Refusal("NetworkPolicy", err)
}

func matches(have, want *networkingv1.NetworkPolicy) bool {
	return have.Labels[api.LabelSandbox] == "true" &&
		equality.Semantic.DeepEqual(have.Spec, want.Spec) &&
		equality.Semantic.DeepEqual(have.OwnerReferences, want.OwnerReferences)
}

func ownedByTemplate(policy *networkingv1.NetworkPolicy) bool {
	owner := metav1.GetControllerOfNoCopy(policy)
	return owner != nil && owner.Kind == "SandboxTemplate"
}
