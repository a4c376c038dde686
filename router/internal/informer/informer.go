// Package informer builds the router's informers, each of which watches one resource in every namespace.
//
// It does not use controller-runtime's cache, whose reads work only on API types. The router caches every sandbox and
// its pod, so it keeps small records of its own instead.
package informer

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

var codecs = serializer.NewCodecFactory(scheme.New()).WithoutConversion()

// Client returns a REST client for one of Paddock's API groups.
func Client(config *rest.Config, group schema.GroupVersion) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", &group, codecs
	return rest.RESTClientFor(config)
}

// Options say which objects an Informer caches, and how. Each may be left out.
type Options[T cache.Object] struct {
	// Filter sets the label and field selectors.
	Filter func(*metav1.ListOptions)
	// Transform turns an object into a T. The default keeps the object, without its managed fields.
	Transform cache.TransformFunc
	Indexers  cache.TypedIndexers[T]
}

// Informer caches objects as values of type T. They are shared, so they must not be changed.
type Informer[T cache.Object] struct {
	cache.TypedSharedIndexInformer[T]
	// indexer is kept because GetTypedIndexer allocates, and requests use it.
	indexer cache.TypedIndexer[T]
}

// New returns an Informer of a resource whose objects have the type of example. It watches nothing until Start.
func New[T cache.Object](client rest.Interface, resource string, example runtime.Object, o Options[T]) *Informer[T] {
	if o.Filter == nil {
		o.Filter = func(*metav1.ListOptions) {}
	}
	if o.Transform == nil {
		o.Transform = dropManagedFields
	}
	list := cache.NewFilteredListWatchFromClient(client, resource, metav1.NamespaceAll, o.Filter)
	untyped := cache.NewSharedIndexInformer(list, example, 0, cache.TypedIndexersToIndexers(o.Indexers))
	_ = untyped.SetTransform(o.Transform) // It fails only once started.
	typed := cache.NewTypedSharedIndexInformer[T](untyped)
	return &Informer[T]{typed, typed.GetTypedIndexer()}
}

func dropManagedFields(object any) (any, error) {
	object.(metav1.Object).SetManagedFields(nil)
	return object, nil
}

// Start returns once the informers' caches have synced. They run until ctx ends.
func Start(ctx context.Context, informers ...cache.SharedInformer) error {
	var synced []cache.InformerSynced
	for _, informer := range informers {
		go informer.RunWithContext(ctx)
		synced = append(synced, informer.HasSynced)
	}
	cache.WaitForCacheSync(ctx.Done(), synced...)
	return ctx.Err()
}

// Get returns the object with a key, which is "namespace/name" or a cluster-scoped name. It returns nil if there is none.
func (i *Informer[T]) Get(key string) T {
	object, _, _ := i.indexer.GetByKey(key) // An in-memory store never fails.
	typed, _ := object.(T)
	return typed
}

// Indexed returns the objects under one value of an index.
func (i *Informer[T]) Indexed(index, value string) []T {
	objects, _ := i.indexer.ByTypedIndex(index, value) // It fails only for an index that does not exist.
	return objects
}

// OnChange calls changed for each change to the cache. before is nil for a new object, and after for a deleted one.
func (i *Informer[T]) OnChange(changed func(before, after T)) error {
	var none T
	_, err := i.AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc:    func(added T) { changed(none, added) },
		UpdateFunc: changed,
		DeleteFunc: func(deleted cache.DeletedObject[T]) {
			if deleted.OptionalObj != none {
				changed(deleted.OptionalObj, none)
			}
		},
	})
	return err
}

// ByNamespace is the index function for cache.NamespaceIndex.
func ByNamespace[T cache.Object](object T) ([]string, error) {
	return []string{object.GetNamespace()}, nil
}
