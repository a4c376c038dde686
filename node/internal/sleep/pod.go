package sleep

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/internal/saveclient"
	"github.com/paddock-sandbox/paddock/internal/sleepwire"
)

// mainContainer returns the status of a pod's first container, which is empty until the kubelet reports it.
func mainContainer(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == pod.Spec.Containers[0].Name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// keptFolders returns the keys of the folders that a pod's guest can hand over.
func keptFolders(pod *corev1.Pod) []string {
	return strings.FieldsFunc(pod.Annotations[sleepwire.AnnotationFolders], func(r rune) bool { return r == ',' })
}

func (a *Agent) filesOf(pod *corev1.Pod) sleepwire.Pod {
	return sleepwire.PodIn(a.StateDir, string(pod.UID))
}

func (a *Agent) guestOf(pod *corev1.Pod) (saveclient.Guest, error) {
	credentials, err := a.advert.Credentials()
	if err != nil {
		return saveclient.Guest{}, err
	}
	return saveclient.At(string(pod.UID), pod.Status.PodIP, credentials.Certificate)
}
