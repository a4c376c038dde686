package durability_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// expectNoLeaks waits until the cluster and its nodes hold only what a number of running sandboxes need.
func (l *lab) expectNoLeaks(t *testing.T, running int) {
	t.Helper()
	eventually(t, func() error {
		var leaks []error
		for kind, want := range map[string]int{"sandboxclaims": running, "sandboxes": running, "pods": running, "sandboxsnapshots": 0} {
			if names := strings.Fields(l.ns.Kubectl(t, "get", kind, "--output=name")); len(names) != want {
				leaks = append(leaks, fmt.Errorf("want %d %s, and there are %s", want, kind, names))
			}
		}
		if len(leaks) > 0 {
			return errors.Join(leaks...)
		}
		for _, node := range l.nodes {
			leaks = append(leaks, l.leaksOn(t, node)...)
		}
		return errors.Join(leaks...)
	})
	t.Logf("with %d sandboxes running, no pod, snapshot, folder, shim or annotation is left over", running)
}

func (l *lab) leaksOn(t *testing.T, name string) (leaks []error) {
	var pods corev1.PodList
	must(t, l.kube.List(t.Context(), &pods))
	alive, sandboxes := map[string]bool{}, 0
	for _, pod := range pods.Items {
		if pod.Spec.NodeName == name {
			alive[string(pod.UID)] = true
			if pod.Spec.RuntimeClassName != nil {
				sandboxes++
			}
		}
	}
	for _, folder := range []string{"var/lib/paddock/snapshots", "var/lib/paddock/pods", "var/lib/kubelet/pods"} {
		entries, err := os.ReadDir(labtest.NodePath(name, folder))
		// Only memory sleep keeps a folder for each pod.
		if optional := folder == "var/lib/paddock/pods" && !l.memory; !optional || !errors.Is(err, fs.ErrNotExist) {
			must(t, err)
		}
		for _, entry := range entries {
			if !alive[entry.Name()] {
				leaks = append(leaks, fmt.Errorf("%s has /%s/%s", name, folder, entry.Name()))
			}
		}
	}
	if count := labtest.InNode(t, name, "pgrep -fc '^[^ ]*runsc-sandbox' || true"); count != strconv.Itoa(sandboxes) {
		leaks = append(leaks, fmt.Errorf("%s has %d gVisor pods and %s gVisor kernels", name, sandboxes, count))
	}
	// Each container has a shim, whose last argument is the container's ID.
	containers := labtest.InNode(t, name, "ctr --namespace=k8s.io containers list --quiet")
	for shim := range strings.Lines(labtest.InNode(t, name, "pgrep -fa '^[^ ]*containerd-shim-runsc' || true")) {
		if words := strings.Fields(shim); !strings.Contains(containers, words[len(words)-1]) {
			leaks = append(leaks, fmt.Errorf("%s has a shim with no container: %s", name, shim))
		}
	}
	if annotations := l.ns.Get(t, "node/"+name, "{.metadata.annotations}"); strings.Contains(annotations, api.AnnotationHoldsOnlyCopies) {
		leaks = append(leaks, fmt.Errorf("%s is still closed to autoscalers: %s", name, annotations))
	}
	return leaks
}
