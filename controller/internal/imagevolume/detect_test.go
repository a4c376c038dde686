package imagevolume

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestImageVolumesNeedTheServerAndEveryNode(t *testing.T) {
	node := func(kubelet, runtime string) corev1.Node {
		return corev1.Node{Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: kubelet, ContainerRuntimeVersion: runtime}}}
	}
	good := node("v1.35.0-gke.1", "containerd://2.1.0")
	if !supports("v1.35.2+k3s1", []corev1.Node{good, node("v1.36.0", "cri-o://1.33.1")}) {
		t.Error("a new cluster is refused")
	}
	if supports("v1.34.9", []corev1.Node{good}) || supports("v1.35.0", nil) {
		t.Error("an old server, or one without nodes, is accepted")
	}
	for _, bad := range []corev1.Node{node("v1.34.0", "containerd://2.1.0"), node("v1.35.0", "containerd://2.0.5"), node("v1.35.0", "docker://27.0.0"), {}} {
		if supports("v1.35.0", []corev1.Node{good, bad}) {
			t.Errorf("accepted %+v", bad.Status.NodeInfo)
		}
	}
}
