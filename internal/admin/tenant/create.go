package tenant

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Create creates all of a tenant's objects. If one of them fails, it deletes the tenant's namespace again.
func Create(ctx context.Context, kube client.Client, spec *Spec) error {
	for _, object := range spec.objects {
		if _, err := kube.IsObjectNamespaced(object); meta.IsNoMatchError(err) {
			return fmt.Errorf("this cluster has no %s API; install Paddock first", object.GetKind())
		}
	}
	namespace := spec.objects[0] // Helm's order puts it first.
	// Ignore cancellation, because a cancelled request could still create the namespace and leave it without network
	// policies.
	if err := kube.Create(context.WithoutCancel(ctx), namespace); apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the namespace %s exists; choose another name, or change the tenant with `paddock tenant update %s`", namespace.GetName(), spec.Name)
	} else if err != nil {
		return fmt.Errorf("create the namespace %s: %w", namespace.GetName(), err)
	}
	for _, object := range spec.objects[1:] {
		if err := kube.Create(ctx, object); err != nil {
			err = fmt.Errorf("create the %s %s, so the namespace is being removed again: %w", object.GetKind(), object.GetName(), err)
			return errors.Join(err, kube.Delete(context.WithoutCancel(ctx), namespace))
		}
	}
	return nil
}
