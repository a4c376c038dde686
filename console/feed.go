package console

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
)

// firstListWait is how long a page waits for a feed's first list before it says that it is still loading.
const firstListWait = 5 * time.Second

// feed keeps a copy of all objects of one kind. Unlike a plain informer, it knows when the copy has stopped
// following the cluster, so that a page can say so instead of showing an empty or outdated list.
type feed[T kubeclient.Object] struct {
	// what names the objects in messages.
	what     string
	informer cache.SharedIndexInformer

	mu      sync.Mutex
	failure error
}

// plainListWatch has the informer start with a list. A streamed list is slower, and retries a refused connection in silence.
type plainListWatch struct{ *cache.ListWatch }

func (plainListWatch) IsWatchListSemanticsUnSupported() bool { return true }

func newFeed[T kubeclient.Object](
	ctx context.Context, kube kubeclient.WithWatch, what string, example T, emptyList kubeclient.ObjectList, which ...kubeclient.ListOption,
) *feed[T] {
	f := &feed[T]{what: what}
	with := func(raw metav1.ListOptions) *kubeclient.ListOptions {
		return (&kubeclient.ListOptions{Raw: &raw}).ApplyOptions(which)
	}
	f.informer = cache.NewSharedIndexInformer(plainListWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			list := emptyList.DeepCopyObject().(kubeclient.ObjectList)
			err := kube.List(ctx, list, with(raw))
			if err != nil {
				f.setFailure(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			watcher, err := kube.Watch(ctx, emptyList, with(raw))
			// client-go answers a timeout or a cut connection with an empty watch and no error.
			if reflect.TypeOf(watcher) == reflect.TypeOf(watch.NewEmptyWatch()) {
				watcher, err = nil, errSilent
			}
			f.setFailure(err)
			return watcher, err
		},
	}}, example, 0, nil)
	_ = f.informer.SetTransform(func(object any) (any, error) { // It fails only once the informer runs.
		object.(T).SetManagedFields(nil)
		return object, nil
	})
	go f.informer.RunWithContext(ctx)
	return f
}

func (f *feed[T]) setFailure(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failure = err
}

func (f *feed[T]) lastFailure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}

// list returns objects that the caller must not change. With an error, they are the last ones known, if any.
func (f *feed[T]) list() ([]T, error) {
	for began := time.Now(); !f.informer.HasSynced() && f.lastFailure() == nil && time.Since(began) < firstListWait; {
		time.Sleep(10 * time.Millisecond)
	}
	err := f.lastFailure()
	if err == nil && !f.informer.HasSynced() {
		err = errLoading
	}
	var objects []T
	for _, object := range f.informer.GetStore().List() {
		objects = append(objects, object.(T))
	}
	if err != nil {
		return objects, fmt.Errorf("list the %s: %w", f.what, err)
	}
	return objects, nil
}
