// Package informer watches one of Paddock's kinds in every namespace.
package informer

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

var codecs = serializer.NewCodecFactory(scheme.New()).WithoutConversion()

// New returns an informer of the objects that match a label selector. It has yet to be run.
func New(config *rest.Config, resource schema.GroupVersionResource, example runtime.Object, selector string, indexers cache.Indexers) (cache.SharedIndexInformer, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", new(resource.GroupVersion()), codecs
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	list := cache.NewFilteredListWatchFromClient(client, resource.Resource, metav1.NamespaceAll, func(o *metav1.ListOptions) { o.LabelSelector = selector })
	informer := cache.NewSharedIndexInformer(list, example, 0, indexers)
	return informer, informer.SetTransform(func(object any) (any, error) {
		object.(metav1.Object).SetManagedFields(nil)
		return object, nil
	})
}

// Indexed returns the objects under one value of an index. They are shared, so they must not be changed.
func Indexed[T runtime.Object](informer cache.SharedIndexInformer, index, value string) []T {
	objects, _ := informer.GetIndexer().ByIndex(index, value) // It fails only for an index that does not exist.
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = object.(T)
	}
	return typed
}
