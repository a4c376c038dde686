package chart_test

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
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

// helm install --wait would wait for ever for a pod on such a node.
func TestTheAgentIsNotSentToNodesThatRunNoDaemons(t *testing.T) {
	check(t, cluster.RunControllers("daemonset-controller"))
	for name, labels := range map[string]map[string]string{
		"ordinary": {}, "fargate": {"eks.amazonaws.com/compute-type": "fargate"}, "virtual": {"type": "virtual-kubelet"},
	} {
		labels[corev1.LabelOSStable] = "linux"
		check(t, cluster.Client.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}))
	}
	namespace := cluster.Namespace(t)
	check(t, cluster.InstallFromChart(namespace, "templates/priorityclass.yaml", "charts/node/templates/daemonset.yaml"))
	testenv.Eventually(t, func() error {
		var agent appsv1.DaemonSet
		err := cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "paddock-node"}, &agent)
		if wanted := agent.Status.DesiredNumberScheduled; err == nil && wanted != 1 {
			return fmt.Errorf("the agent is wanted on %d nodes", wanted)
		}
		return err
	})
}
