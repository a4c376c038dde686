package chart_test

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestTheAgentReachesOtherPodsDataOnlyForMemorySleep(t *testing.T) {
	const profiles, state = "/var/lib/kubelet/seccomp/paddock", "/var/lib/paddock"
	for values, want := range map[string]struct {
		paths        []string
		capabilities []corev1.Capability
	}{
		`{}`:                              {paths: []string{profiles, state}},
		`global: {sleep: {files: false}}`: {paths: []string{profiles}},
		`global: {sleep: {memory: true}}`: {
			[]string{profiles, state, "/var/lib/kubelet/pods", "/usr/local/bin", "/run/containerd/runsc/k8s.io"}, []corev1.Capability{"DAC_OVERRIDE"},
		},
	} {
		all := render(t, "paddock", values)
		dryRun(t, all)
		var agent appsv1.DaemonSet
		check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(all["DaemonSet elsewhere/paddock-node"].Object, &agent))
		var paths []string
		for _, volume := range agent.Spec.Template.Spec.Volumes {
			if volume.HostPath != nil {
				paths = append(paths, volume.HostPath.Path)
			}
		}
		added := agent.Spec.Template.Spec.Containers[0].SecurityContext.Capabilities.Add
		if !slices.Equal(paths, want.paths) || !slices.Equal(added, want.capabilities) {
			t.Errorf("%s: the agent has %v and %v", values, paths, added)
		}
	}
}
