package callers

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kubewatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/egresswire"
	"github.com/paddock-sandbox/paddock/internal/role"
)

// The watches keep these in place of whole objects.
type (
	podRecord struct {
		metav1.ObjectMeta
		pod Pod
	}
	rulesRecord struct {
		metav1.ObjectMeta
		fence Fence
		rules *egresswire.Rules
	}
	requestRecord struct {
		metav1.ObjectMeta
		uid     types.UID
		request egresswire.Request
	}
)

// watchRequests leaves out the spares, which are most of the events and have no request.
func (d *Directory) watchRequests(ctx context.Context, config *rest.Config) error {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	sandboxes := client.Resource(agents.GroupVersion.WithResource("sandboxes"))
	d.readRequest = func(ctx context.Context, sandbox *Sandbox) (egresswire.Request, error) {
		object, err := sandboxes.Namespace(sandbox.Namespace).Get(ctx, sandbox.Name, metav1.GetOptions{})
		if err != nil {
			return egresswire.Request{}, err
		}
		if object.UID != sandbox.UID {
			return egresswire.Request{}, errors.New("a later Sandbox has taken the name")
		}
		return requestOf(object), nil
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			role.NoSpares(&options)
			return sandboxes.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (kubewatch.Interface, error) {
			role.NoSpares(&options)
			return sandboxes.Watch(ctx, options)
		},
	}
	return watch(ctx, source, &metav1.PartialObjectMetadata{}, func(before, after *requestRecord) {
		if before != nil && (after == nil || after.uid != before.uid) {
			d.forgetRequest(before.uid)
		}
		if after != nil {
			d.SetRequest(after.uid, after.request)
		}
	})
}

func requestOf(sandbox metav1.Object) egresswire.Request {
	// One that cannot be read denies everything.
	request, _ := egresswire.ParseRequest(sandbox.GetAnnotations()[api.AnnotationNetwork])
	return request
}

// Watch keeps the directory in step with the cluster until ctx ends. It returns once the directory is filled.
func (d *Directory) Watch(ctx context.Context, config *rest.Config) error {
	cluster, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	// Requests and rules come first, so that no sandbox is ever seen without its own.
	if err := d.watchRequests(ctx, config); err != nil {
		return err
	}
	policies := cache.NewFilteredListWatchFromClient(cluster.NetworkingV1().RESTClient(), "networkpolicies", metav1.NamespaceAll, role.Ours)
	err = watch(ctx, policies, &networkingv1.NetworkPolicy{}, func(before, after *rulesRecord) {
		if before != nil && (after == nil || after.fence != before.fence) {
			d.SetRules(before.fence, before.Name, nil)
		}
		if after != nil {
			d.SetRules(after.fence, after.Name, after.rules)
		}
	})
	if err != nil {
		return err
	}
	pods := cache.NewFilteredListWatchFromClient(cluster.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, role.AddressedPods)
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
	case *networkingv1.NetworkPolicy:
		fence := Fence{Namespace: o.Namespace, Label: o.Spec.PodSelector.MatchLabels[api.LabelFence]}
		return &rulesRecord{identity(o), fence, rulesOf(o, fence)}, nil
	case *metav1.PartialObjectMetadata:
		return &requestRecord{identity(o), o.UID, requestOf(o)}, nil
	}
	return object, nil
}

func identity(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion()}
}

func podOf(pod *corev1.Pod) Pod {
	p := Pod{UID: pod.UID, Fence: Fence{Namespace: pod.Namespace, Label: pod.Labels[api.LabelFence]}, Ending: pod.DeletionTimestamp != nil}
	owner := role.Sandbox(pod)
	if owner == nil || pod.Spec.HostNetwork || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return p
	}
	p.Sandbox, p.SandboxUID = owner.Name, owner.UID
	for _, ip := range pod.Status.PodIPs {
		if address, err := netip.ParseAddr(ip.IP); err == nil && !slices.Contains(p.Addresses, address.Unmap()) {
			p.Addresses = append(p.Addresses, address.Unmap())
		}
	}
	return p
}

func rulesOf(policy *networkingv1.NetworkPolicy, fence Fence) *egresswire.Rules {
	text, found := policy.Annotations[egresswire.AnnotationRules]
	if !found || fence.Label == "" {
		return nil
	}
	var rules egresswire.Rules
	if err := json.Unmarshal([]byte(text), &rules); err != nil {
		slog.Warn("a NetworkPolicy's rules cannot be read, so they allow nothing", "namespace", policy.Namespace, "name", policy.Name, "error", err)
		return nil
	}
	return &rules
}
