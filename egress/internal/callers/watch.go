package callers

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	kubewatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/egress/internal/tally"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

// The watches keep these in place of whole objects.
type (
	podRecord struct {
		metav1.ObjectMeta
		pod Pod
	}
	ownerRecord struct {
		metav1.ObjectMeta
		uid   types.UID
		owner Owner
	}
)

// watchOwners leaves out the spares, which are most of the events and have no owner.
func (d *Directory) watchOwners(ctx context.Context) error {
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			ownership.NoSpares(&options)
			return d.metadata.Resource(sandboxes).List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (kubewatch.Interface, error) {
			ownership.NoSpares(&options)
			return d.metadata.Resource(sandboxes).Watch(ctx, options)
		},
	}
	return watch(ctx, source, &metav1.PartialObjectMetadata{}, func(before, after *ownerRecord) {
		if before != nil && (after == nil || after.uid != before.uid) {
			d.forgetOwner(before.uid)
			d.Tallies.Release(tally.Key{Namespace: before.Namespace, UID: before.uid})
		}
		if after != nil && (before == nil || before.uid != after.uid) {
			d.Tallies.Hold(tally.Key{Namespace: after.Namespace, UID: after.uid})
		}
		if after != nil {
			d.SetOwner(after.uid, after.owner)
		}
	})
}

func (d *Directory) watchRules(ctx context.Context, config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.ContentType = "/apis", &v1alpha1.GroupVersion, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme.New()).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return err
	}
	source := cache.NewListWatchFromClient(client, "compiledpolicies", metav1.NamespaceAll, fields.Everything())
	return watch(ctx, source, &v1alpha1.CompiledPolicy{}, func(before, after *v1alpha1.CompiledPolicy) {
		if after == nil {
			d.SetRules(Fence{before.Namespace, before.Name}, nil)
		} else {
			d.SetRules(Fence{after.Namespace, after.Name}, &after.Spec)
		}
	})
}

// Watch keeps the directory in step with the cluster until ctx ends. It returns once the directory is filled.
func (d *Directory) Watch(ctx context.Context, config *rest.Config) error {
	cluster, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if d.metadata, err = metadata.NewForConfig(config); err != nil {
		return err
	}
	// Owners and rules come first, so that no sandbox is ever seen without its own.
	if err := errors.Join(d.watchOwners(ctx), d.watchRules(ctx, config)); err != nil {
		return err
	}
	pods := cache.NewFilteredListWatchFromClient(cluster.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, ownership.AddressedPods)
	return watch(ctx, pods, &corev1.Pod{}, func(before, after *podRecord) {
		// After a gap in the watch, a pod that was replaced under its name looks like an update.
		if before != nil && (after == nil || after.pod.UID != before.pod.UID) {
			d.SetPod(Pod{UID: before.pod.UID})
		}
		if after != nil {
			d.SetPod(after.pod)
		}
	})
}

// watch calls changed with a nil before for a new object, and a nil after for a deleted one.
func watch[Record any](ctx context.Context, source cache.ListerWatcher, example runtime.Object, changed func(before, after *Record)) error {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source,
		ObjectType:    example,
		Transform:     trim,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { changed(nil, object.(*Record)) },
			UpdateFunc: func(before, after any) { changed(before.(*Record), after.(*Record)) },
			DeleteFunc: func(object any) {
				if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
					object = missed.Obj
				}
				if record, ok := object.(*Record); ok {
					changed(record, nil)
				}
			},
		},
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return ctx.Err()
}

func trim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		return &podRecord{identity(o), podOf(o)}, nil
	case *v1alpha1.CompiledPolicy:
		o.ObjectMeta = identity(o)
	case *metav1.PartialObjectMetadata:
		return &ownerRecord{identity(o), o.UID, ownerOf(o)}, nil
	}
	return object, nil
}

func identity(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion()}
}

func podOf(pod *corev1.Pod) Pod {
	p := Pod{UID: pod.UID, Fence: Fence{Namespace: pod.Namespace, Label: pod.Labels[api.LabelFence]}, Ending: pod.DeletionTimestamp != nil}
	owner := ownership.Sandbox(pod)
	if (owner == nil && !podstate.Waiting(pod)) || pod.Spec.HostNetwork || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return p
	}
	if p.Waiting = owner == nil; !p.Waiting {
		p.Sandbox, p.SandboxUID = owner.Name, owner.UID
	}
	for _, ip := range pod.Status.PodIPs {
		if address, err := netip.ParseAddr(ip.IP); err == nil && !slices.Contains(p.Addresses, address.Unmap()) {
			p.Addresses = append(p.Addresses, address.Unmap())
		}
	}
	return p
}
