package kubeapi

import (
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// CacheOptions limits the cache to our own objects and to the fields we read,
// so that its size does not depend on what else the cluster runs.
func CacheOptions(releaseNamespace string) cache.Options {
	adverts, _ := labels.Parse(sleepwire.LabelNode) // A bare key is a valid selector.
	ours := labels.SelectorFromSet(labels.Set{api.LabelSandbox: "true"})
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}:                   {Label: ours, Transform: trimPod},
			&corev1.Service{}:               {Label: ours},
			&corev1.PersistentVolumeClaim{}: {Label: ours},
			&networkingv1.NetworkPolicy{}:   {Label: ours},
			&corev1.Node{}:                  {Transform: trimNode},
			&coordinationv1.Lease{}:         {Label: adverts, Namespaces: map[string]cache.Config{releaseNamespace: {}}},
		},
	}
}

func trimPod(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok {
		pod.ManagedFields = nil
		pod.Spec = corev1.PodSpec{
			NodeName: pod.Spec.NodeName, RuntimeClassName: pod.Spec.RuntimeClassName, RestartPolicy: pod.Spec.RestartPolicy,
		}
	}
	return object, nil
}

func trimNode(object any) (any, error) {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	trimmed := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion},
		Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable},
		Status: corev1.NodeStatus{
			NodeInfo:    node.Status.NodeInfo,
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: *node.Status.Allocatable.Cpu()},
		},
	}
	if value, set := node.Labels[api.LabelMemorySleep]; set {
		trimmed.Labels = map[string]string{api.LabelMemorySleep: value}
	}
	if slices.ContainsFunc(node.Spec.Taints, isDrainTaint) {
		trimmed.Spec.Taints = node.Spec.Taints
	}
	for _, key := range []string{api.AnnotationHoldsOnlyCopies, api.AnnotationScaleDownDisabled, api.AnnotationDoNotDisrupt} {
		if value, set := node.Annotations[key]; set {
			metav1.SetMetaDataAnnotation(&trimmed.ObjectMeta, key, value)
		}
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			trimmed.Status.Conditions = []corev1.NodeCondition{{Type: condition.Type, Status: condition.Status}}
		}
	}
	return trimmed, nil
}
