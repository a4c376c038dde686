package integration

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// manual is an image whose pods stay Pending until the test moves them on.
const manual = "manual"

var addresses atomic.Uint32

// runKubelet plays scheduler and kubelet: it starts new pods and finishes deletions.
func runKubelet(running context.Context) error {
	clients, err := kubernetes.NewForConfig(cluster.Config)
	if err != nil {
		return err
	}
	pods := informers.NewSharedInformerFactory(clients, 0).Core().V1().Pods().Informer()
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[string]())
	context.AfterFunc(running, queue.ShutDown)
	add := func(pod any) { queue.Add(client.ObjectKeyFromObject(pod.(*corev1.Pod)).String()) }
	if _, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: add, UpdateFunc: func(_, pod any) { add(pod) }}); err != nil {
		return err
	}
	go pods.RunWithContext(running)
	for range 16 {
		go func() {
			for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
				if pod, found, _ := pods.GetStore().GetByKey(key); found && tend(pod.(*corev1.Pod).DeepCopy()) != nil {
					queue.AddRateLimited(key)
				}
				queue.Done(key)
			}
		}()
	}
	return nil
}

func tend(pod *corev1.Pod) error {
	switch {
	case pod.DeletionTimestamp != nil && podspec.KeepsFiles(pod) && pod.Annotations[sleepwire.AnnotationDismissed] == "":
		return nil // The guest waits to be saved.
	case pod.Namespace == release && pod.DeletionTimestamp != nil && *pod.DeletionGracePeriodSeconds > 1:
		return nil // The pod that holds a drain ignores SIGTERM.
	case pod.DeletionTimestamp != nil:
		return admin.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
	case pod.Spec.Containers[0].Image == manual || pod.Status.Phase != corev1.PodPending:
		return nil
	case pod.Spec.NodeName == "":
		return schedule(pod)
	default:
		markRunning(&pod.Status)
		if podspec.KeepsFiles(pod) {
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
		}
		return admin.Status().Update(ctx, pod)
	}
}

// schedule binds a pod to the node that its selector "node" names, if any.
func schedule(pod *corev1.Pod) error {
	return admin.SubResource("binding").Create(ctx, pod, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Name: cmp.Or(pod.Spec.NodeSelector["node"], "node")},
	})
}

func markRunning(status *corev1.PodStatus) {
	n := addresses.Add(1)
	status.Phase, status.PodIP = corev1.PodRunning, fmt.Sprintf("10.%d.%d.%d", byte(n>>16), byte(n>>8), byte(n))
	status.PodIPs, status.ContainerStatuses = []corev1.PodIP{{IP: status.PodIP}}, nil
	status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

// report writes a pod's status, given in YAML, as its kubelet would.
func (w *world) report(pod, status string) {
	w.Helper()
	w.must(admin.Status().Patch(ctx, await[corev1.Pod](w, pod), client.RawPatch(types.MergePatchType, w.json("status: {"+status+"}"))))
}

// runPod starts a pod of the manual image.
func (w *world) runPod(name string) {
	w.Helper()
	if pod := await[corev1.Pod](w, name); pod.Spec.NodeName == "" {
		w.must(schedule(pod))
	}
	w.eventually(func() error {
		pod := await[corev1.Pod](w, name)
		markRunning(&pod.Status)
		return admin.Status().Update(ctx, pod)
	})
}

// node creates a healthy node named after the test's namespace.
func (w *world) node() *corev1.Node { return w.nodeNamed(w.namespace) }

func (w *world) nodeNamed(name string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"example.com/rack": "7"}}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	w.must(admin.Create(ctx, node))
	return node
}
