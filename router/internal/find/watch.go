package find

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

const byOwner = "owner"

// watches is the source that costs no I/O. Its records are shared: read only.
type watches struct {
	sandboxes, sandboxPods, namespaces cache.SharedIndexInformer
}

func newWatches(core, sandboxes rest.Interface) *watches {
	ownerIndex := cache.Indexers{byOwner: func(object any) ([]string, error) {
		p := object.(*pod)
		return []string{ownerKey(p.Namespace, p.sandbox)}, nil
	}}
	return &watches{
		// Spares, and pods with no address, can only be refused, and a refusal is checked live anyway.
		sandboxes:   newInformer(sandboxes, "sandboxes", &agents.Sandbox{}, ownership.NoSpares, cache.Indexers{byPublicID: indexPublic}),
		sandboxPods: newInformer(core, "pods", &corev1.Pod{}, ownership.AddressedPods, ownerIndex),
		namespaces:  newInformer(core, "namespaces", &corev1.Namespace{}, func(*metav1.ListOptions) {}, nil),
	}
}

func newInformer(client rest.Interface, resource string, example runtime.Object, filter func(*metav1.ListOptions), indexers cache.Indexers) cache.SharedIndexInformer {
	list := cache.NewFilteredListWatchFromClient(client, resource, metav1.NamespaceAll, filter)
	informer := cache.NewSharedIndexInformer(list, example, 0, indexers)
	_ = informer.SetTransform(trim) // It fails only once started.
	return informer
}

func (w *watches) start(ctx context.Context) error {
	var synced []cache.InformerSynced
	for _, informer := range []cache.SharedIndexInformer{w.sandboxes, w.sandboxPods, w.namespaces} {
		go informer.RunWithContext(ctx)
		synced = append(synced, informer.HasSynced)
	}
	cache.WaitForCacheSync(ctx.Done(), synced...)
	return ctx.Err()
}

func (w *watches) sandbox(_ context.Context, namespace, name string) (*sandbox, error) {
	object, _, err := w.sandboxes.GetStore().GetByKey(namespace + "/" + name)
	found, _ := object.(*sandbox)
	return found, err
}

func (w *watches) pods(_ context.Context, owner *sandbox) ([]*pod, error) {
	objects, err := w.sandboxPods.GetIndexer().ByIndex(byOwner, ownerKey(owner.Namespace, owner.UID))
	pods := make([]*pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*pod)
	}
	return pods, err
}
