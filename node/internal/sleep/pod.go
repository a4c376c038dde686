package sleep

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/internal/clients/saveclient"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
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

// guestFlag returns the values that a flag of a pod's guest is given.
func guestFlag(pod *corev1.Pod, name string) (values []string) {
	command := pod.Spec.Containers[0].Command
	for i := 0; i+1 < len(command) && command[i] != "--"; i++ {
		if command[i] == name {
			values = append(values, command[i+1])
		}
	}
	return values
}

// keptPaths returns where a pod has each of its kept folders, by key.
func keptPaths(pod *corev1.Pod) map[string]string {
	paths := map[string]string{}
	for _, value := range guestFlag(pod, "--keep") {
		key, path, _ := strings.Cut(value, "=")
		paths[key] = path
	}
	return paths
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
