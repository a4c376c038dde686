package drainhold

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

const appName = "paddock-drain-hold"

func podName(node string) string { return appName + "-" + sleepwire.NodeLabel(node) }

func (r *Reconciler) podFor(node string) *corev1.Pod {
	// It asks for nothing, so that it fits on a node that is full.
	resources := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("0")},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")},
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: r.Namespace, Name: podName(node), Labels: map[string]string{"app.kubernetes.io/name": appName},
			// The node's own annotations are what tells an autoscaler to spare it.
			Annotations: map[string]string{api.AnnotationSafeToEvict: "true"},
			// kubectl drain refuses a pod that has no controller.
			OwnerReferences: []metav1.OwnerReference{r.Owner},
		},
		Spec: corev1.PodSpec{
			NodeName:                      node,
			Containers:                    []corev1.Container{r.Pods.Guest.Helper("hold", resources, "hold")},
			TerminationGracePeriodSeconds: new(int64(r.Pods.DrainTime.Seconds())),
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}},
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			SecurityContext: &corev1.PodSecurityContext{
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		},
	}
	for _, name := range r.Pods.Guest.PullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	return pod
}
