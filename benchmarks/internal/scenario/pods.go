package scenario

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

const (
	// waitingPodSetUp is how long a waiting pod must have run before it counts as ready for a wake. It needs 4 s, and
	// the rest allows for the container's start time being recorded in whole seconds.
	waitingPodSetUp = 6 * time.Second
)

// controllerName returns the name of the object's controlling owner, or "" if it has no such owner of the given kind.
func controllerName(object metav1.Object, kind string) string {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind == kind {
		return owner.Name
	}
	return ""
}

// podOf returns a Sandbox's pod. The pod's name differs from the Sandbox's if a wake has used a waiting pod.
func (s *stage) podOf(ctx context.Context, name string) (pod corev1.Pod, err error) {
	var sandbox agents.Sandbox
	if err := s.watched.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, &sandbox); err != nil {
		return pod, err
	}
	err = s.watched.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: cmp.Or(sandbox.Annotations[api.AnnotationPodName], name)}, &pod)
	return pod, err
}

// sandboxPods returns the pods that Sandboxes own, which leaves out waiting pods. The caller must not change them.
func (s *stage) sandboxPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := s.watched.List(ctx, &pods, client.UnsafeDisableDeepCopy)
	return ownedBySandboxes(pods.Items), err
}

func ownedBySandboxes(pods []corev1.Pod) []corev1.Pod {
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return controllerName(&pod, "Sandbox") == "" })
}

// awaitNoPod waits until a Sandbox has no pod. It finds the pod by its owner reference, because the Sandbox, whose
// annotation names the pod, may be deleted first.
func (s *stage) awaitNoPod(ctx context.Context, sandbox string) error {
	return s.awaitPromptly(ctx, "the pod of "+sandbox+" to go", func(ctx context.Context) (bool, error) {
		pods, err := s.sandboxPods(ctx)
		return !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return controllerName(&pod, "Sandbox") == sandbox }), err
	})
}

// awaitWaitingPods waits briefly for waiting pods (the empty pods that are started ahead of a wake) to appear, and then
// until they are ready. If one does not become ready, it prints a note and the next wake is timed anyway.
func (s *stage) awaitWaitingPods(ctx context.Context) {
	time.Sleep(calm)
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := await(ctx, "the waiting pods to get ready", 100*time.Millisecond, func(ctx context.Context) (bool, error) {
		var pods corev1.PodList
		err := s.watched.List(ctx, &pods, client.MatchingLabels{api.LabelWaiting: "true"})
		return !slices.ContainsFunc(pods.Items, isSettingUp), err
	}); err != nil {
		s.note(err.Error())
	}
}

func isSettingUp(pod corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Status.ContainerStatuses, func(container corev1.ContainerStatus) bool {
		return container.State.Running != nil && time.Since(container.State.Running.StartedAt.Time) > waitingPodSetUp
	})
}

// restarts counts how often the containers of the sandboxes' pods have started again.
func (s *stage) restarts(ctx context.Context) (count float64, err error) {
	pods, err := s.sandboxPods(ctx)
	for _, pod := range pods {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			count += float64(container.RestartCount)
		}
	}
	return count, err
}

// watchPods calls saw for each change to a pod in the namespace, one call at a time.
func (s *stage) watchPods(ctx context.Context, saw func(pod *corev1.Pod, gone bool)) error {
	informer, err := s.watched.GetInformer(ctx, &corev1.Pod{})
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { saw(object.(*corev1.Pod), false) },
		UpdateFunc: func(_, object any) { saw(object.(*corev1.Pod), false) },
		DeleteFunc: func(object any) {
			if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			saw(object.(*corev1.Pod), true)
		},
	})
	return err
}
