package tenant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// change is one object as the chart renders it before and after an update. before is nil if the update adds the object,
// and after is nil if the update removes it.
type change struct{ before, after *unstructured.Unstructured }

// Update changes what the request names in a tenant that Create made, and returns the objects that it changed.
// If the API server would refuse any of the changes, it makes none.
func Update(ctx context.Context, kube client.Client, request Request) (changed []string, err error) {
	namespace, err := ownNamespace(ctx, kube, request.Name, "`helm upgrade`")
	if err != nil {
		return nil, err
	}
	present, err := presentValues(ctx, kube, namespace)
	if err != nil {
		return nil, err
	}
	before, err := Request{Name: request.Name}.renderOver(present)
	if err != nil {
		return nil, fmt.Errorf("its objects were edited to values that the chart refuses, so change them with kubectl: %w", err)
	}
	after, err := request.renderOver(present)
	if err != nil {
		return nil, err
	}
	changes := changesBetween(before.objects, after.objects)
	for _, c := range changes {
		if _, err := c.apply(ctx, client.NewDryRunClient(kube)); err != nil {
			return nil, fmt.Errorf("the %s cannot be changed, so nothing was: %w", c, err)
		}
	}
	// Ignore cancellation from here on. A half-finished update could leave a Service allowed for ordinary pods but not
	// for sandboxes.
	ctx = context.WithoutCancel(ctx)
	var made []change
	for _, c := range changes {
		differed, err := c.apply(ctx, kube)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("change the %s: %w", c, err), undo(ctx, kube, made))
		}
		if differed {
			made, changed = append(made, c), append(changed, c.String())
		}
	}
	return changed, nil
}

// undo reverts the changes that were made. Running the update again could not finish a half-done one, because the
// tenant's current values are read from its objects.
func undo(ctx context.Context, kube client.Client, made []change) error {
	for i, c := range slices.Backward(made) {
		if _, err := (change{before: c.after, after: c.before}).apply(ctx, kube); err != nil {
			return fmt.Errorf("%s stay changed, so finish the update with kubectl: %w", made[:i+1], err)
		}
	}
	return nil
}

func changesBetween(before, after []*unstructured.Unstructured) (changes []change) {
	find := func(list []*unstructured.Unstructured, like *unstructured.Unstructured) *unstructured.Unstructured {
		i := slices.IndexFunc(list, func(o *unstructured.Unstructured) bool { return nameOf(o) == nameOf(like) })
		if i < 0 {
			return nil
		}
		return list[i]
	}
	for _, object := range slices.Backward(before) {
		if find(after, object) == nil {
			changes = append(changes, change{before: object})
		}
	}
	for _, object := range after {
		if earlier := find(before, object); earlier == nil || !same(earlier, object) {
			changes = append(changes, change{earlier, object})
		}
	}
	return changes
}

func nameOf(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + object.GetName()
}

func (c change) String() string { return nameOf(cmp.Or(c.after, c.before)) }

// apply makes the change, and reports whether the stored object changed. It lets the API server decide that, because
// the server knows that values such as 1024Mi and 1Gi are equal.
func (c change) apply(ctx context.Context, kube client.Client) (differed bool, err error) {
	if c.after == nil {
		return true, client.IgnoreNotFound(kube.Delete(ctx, c.before.DeepCopy()))
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live := &unstructured.Unstructured{}
		live.SetGroupVersionKind(c.after.GroupVersionKind())
		if err := kube.Get(ctx, client.ObjectKeyFromObject(c.after), live); apierrors.IsNotFound(err) {
			differed = true
			return kube.Create(ctx, c.after.DeepCopy())
		} else if err != nil || c.before == nil {
			return err // If the chart did not make the existing object, it is the user's, so leave it alone.
		}
		if keepsEditedRule(live, c) {
			return errors.New("a rule that this would remove has been edited; remove it with kubectl")
		}
		if name, found := editedDomain(live, c); found {
			return fmt.Errorf("this would close %s, which has secrets or other settings; keep it in the list, "+
				"or remove it with `kubectl edit sandboxpolicy -n %s %s`", name, live.GetNamespace(), live.GetName())
		}
		merged := &unstructured.Unstructured{Object: mergeMaps(live.Object, c.before.Object, c.after.Object)}
		err := kube.Update(ctx, merged)
		differed = merged.GetResourceVersion() != live.GetResourceVersion()
		return err
	})
	return differed, err
}
