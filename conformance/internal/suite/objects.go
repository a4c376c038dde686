package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Create creates the objects in order.
func (t *T) Create(objects ...client.Object) {
	for _, object := range objects {
		t.Must(t.Kube.Create(t.Ctx, object), "create "+Describe(object))
	}
}

// Get reads object again.
func (t *T) Get(object client.Object) {
	t.Must(t.Kube.Get(t.Ctx, client.ObjectKeyFromObject(object), object), "read "+Describe(object))
}

// Patch applies a JSON merge patch.
func (t *T) Patch(object client.Object, format string, args ...any) {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
	t.Must(t.Kube.Patch(t.Ctx, object, patch), "patch "+Describe(object))
}

// Delete deletes object and doesn't wait.
func (t *T) Delete(object client.Object) {
	t.Must(t.Kube.Delete(t.Ctx, object), "delete "+Describe(object))
}

// Await rereads object until holds returns true. state completes the failure message "expected Pod x to ...".
func (t *T) Await(object client.Object, state string, holds func() bool) {
	t.Eventually(Describe(object)+" to "+state, func() error {
		if err := t.Kube.Get(t.Ctx, client.ObjectKeyFromObject(object), object); err != nil || holds() {
			return err
		}
		return errors.New(summary(object))
	})
}

// AwaitGone waits until none of the objects exists.
func (t *T) AwaitGone(objects ...client.Object) {
	for _, object := range objects {
		t.Eventually(Describe(object)+" to be gone", func() error {
			err := t.Kube.Get(t.Ctx, client.ObjectKeyFromObject(object), object)
			if apierrors.IsNotFound(err) {
				return nil
			}
			if err != nil {
				return err
			}
			return fmt.Errorf("it exists, with deletion time %v and finalizers %v", object.GetDeletionTimestamp(), object.GetFinalizers())
		})
	}
}

// Describe returns an object's kind and name.
func Describe(object client.Object) string {
	return reflect.TypeOf(object).Elem().Name() + " " + object.GetName()
}

func summary(object client.Object) string {
	var parts struct{ Status json.RawMessage }
	if whole, err := json.Marshal(object); err != nil || json.Unmarshal(whole, &parts) != nil || parts.Status == nil {
		parts.Status = json.RawMessage("none")
	}
	return fmt.Sprintf("status %s; labels %v", parts.Status, object.GetLabels())
}
