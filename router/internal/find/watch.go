package find

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/router/internal/informer"
)

const byOwner = "owner"

// watches is the source that reads the informers' caches. The records are shared, so they must not be changed.
type watches struct {
	sandboxes   *informer.Informer[*sandbox]
	sandboxPods *informer.Informer[*pod]
	namespaces  *informer.Informer[*metav1.ObjectMeta]
}

func newWatches(core, sandboxes rest.Interface) *watches {
	return &watches{
		// Do not cache spares, or pods with no address. Requests for them are refused, and every refusal is checked
		// with the API server anyway.
		sandboxes: informer.New(sandboxes, "sandboxes", &agents.Sandbox{}, informer.Options[*sandbox]{
			Filter: ownership.NoSpares, Transform: trim, Indexers: cache.TypedIndexers[*sandbox]{byPublicID: indexPublic},
		}),
		sandboxPods: informer.New(core, "pods", &corev1.Pod{}, informer.Options[*pod]{
			Filter: ownership.AddressedPods, Transform: trim, Indexers: cache.TypedIndexers[*pod]{byOwner: indexOwner},
		}),
		namespaces: informer.New(core, "namespaces", &corev1.Namespace{}, informer.Options[*metav1.ObjectMeta]{Transform: trim}),
	}
}

func indexOwner(p *pod) ([]string, error) { return []string{ownerKey(p.Namespace, p.sandbox)}, nil }

func (w *watches) sandbox(_ context.Context, namespace, name string) (*sandbox, error) {
	return w.sandboxes.Get(namespace + "/" + name), nil
}

func (w *watches) pods(_ context.Context, owner *sandbox) ([]*pod, error) {
	return w.sandboxPods.Indexed(byOwner, ownerKey(owner.Namespace, owner.UID)), nil
}
