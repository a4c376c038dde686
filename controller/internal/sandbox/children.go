package sandbox

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
)

// read gets a child object by name. If the cache does not have it, read asks the API server, because the cache lags and
// holds only objects with Paddock's label.
func (p *pass) read(ctx context.Context, name string, child client.Object) (found bool, err error) {
	key := kubeapi.KeyInNamespace(p.sandbox, name)
	if err = p.Kube.Get(ctx, key, child); apierrors.IsNotFound(err) {
		err = p.Kube.Live.Get(ctx, key, child)
	}
	return err == nil, client.IgnoreNotFound(err)
}

func (p *pass) owns(child client.Object) bool { return metav1.IsControlledBy(child, p.sandbox) }

func adoptable(child client.Object) bool {
	return metav1.GetControllerOfNoCopy(child) == nil && child.GetLabels()[api.LabelAdoptable] == "true" &&
		child.GetDeletionTimestamp() == nil
}

// takeOver makes the Sandbox a child's controller, if it is not yet, and marks the child.
func (p *pass) takeOver(child client.Object) {
	if !p.owns(child) {
		child.SetOwnerReferences(append(child.GetOwnerReferences(), podspec.OwnedBy(p.sandbox)))
	}
	podspec.Mark(child, p.sandbox)
}

// update applies change to a child and writes it if that made a difference.
func update[T client.Object](ctx context.Context, p *pass, kind string, child T, change func(T)) error {
	changed := child.DeepCopyObject().(T)
	change(changed)
	if equality.Semantic.DeepEqual(child, changed) || p.Kube.Stale(child) {
		return nil
	}
	child = child.DeepCopyObject().(T)
	return kubestatus.Refusal(kind, client.IgnoreNotFound(p.Kube.Edit(ctx, child, func() { change(child) })))
}

func nameTaken(kind string, child client.Object) error {
	return kubestatus.Transientf(api.ReasonNameTaken,
		"%s %q exists and is not this sandbox's. Delete it, or, if nothing controls it, label it %s=true. "+
			"To see whose it is, run `kubectl get %s -n %s %[2]s -o yaml`.",
		kind, child.GetName(), api.LabelAdoptable, strings.ToLower(kind), child.GetNamespace())
}
