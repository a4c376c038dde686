package policy

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// keepCompiled writes the CompiledPolicy from which egress reads a fence's rules. If the cached one already matches, it
// makes no API request.
func (p *pass) keepCompiled(
	ctx context.Context, fence string, spec *v1alpha1.CompiledPolicySpec, owner *metav1.OwnerReference,
) error {
	if spec == nil {
		return nil // pruneCompiled removes what is there.
	}
	p.compiledFences[fence] = true
	want := &v1alpha1.CompiledPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: fence}, Spec: *spec.DeepCopy()}
	if owner != nil {
		want.OwnerReferences = []metav1.OwnerReference{*owner}
	}
	same := func(have *v1alpha1.CompiledPolicy) bool {
		return equality.Semantic.DeepEqual(have.Spec, want.Spec) &&
			equality.Semantic.DeepEqual(have.OwnerReferences, want.OwnerReferences)
	}
	var cached, have v1alpha1.CompiledPolicy
	key := client.ObjectKeyFromObject(want)
	if p.Kube.Get(ctx, key, &cached, client.UnsafeDisableDeepCopy) == nil && same(&cached) {
		return nil
	}
	err := p.Kube.Live.Get(ctx, key, &have)
	if apierrors.IsNotFound(err) {
		return kubestatus.Refusal("CompiledPolicy", p.Kube.Create(ctx, want))
	} else if err != nil || same(&have) {
		return err
	}
	have.OwnerReferences, have.Spec = want.OwnerReferences, want.Spec
	if err = kubestatus.Refusal("CompiledPolicy", p.Kube.Update(ctx, &have)); refused(err) {
		// Delete the old rules, because they may allow what the edit was meant to deny.
		return errors.Join(err, p.Kube.Remove(ctx, &have))
	}
	return err
}

func (p *pass) pruneCompiled(ctx context.Context) error {
	var existing v1alpha1.CompiledPolicyList
	errs := []error{p.Kube.List(ctx, &existing, client.InNamespace(p.namespace), client.UnsafeDisableDeepCopy)}
	for i := range existing.Items {
		if policy := &existing.Items[i]; !p.compiledFences[policy.Name] {
			errs = append(errs, p.Kube.Remove(ctx, policy))
		}
	}
	return errors.Join(errs...)
}
