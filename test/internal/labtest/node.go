package labtest

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// FirstNode is the node that every lab has. The others are lab-2, lab-3 and so on.
const FirstNode = "lab"

// Nodes lists the lab's real nodes, without those that were killed. It works while the API server is stopped.
func Nodes(t testing.TB) []string {
	t.Helper()
	return strings.Fields(Lab(t, "nodes"))
}

// NodePath returns where a path of a node's /var/lib or /var/log is on the host.
func NodePath(node, path string) string {
	return filepath.Join(filepath.Dir(os.Getenv("KUBECONFIG")), "state", node, path)
}

// OnNode is NodePath for the first node.
func OnNode(path string) string { return NodePath(FirstNode, path) }

// InNode runs a script on a node.
func InNode(t testing.TB, node, script string) string {
	t.Helper()
	return Lab(t, "in", "--node", node, "--", "sh", "-c", script)
}

// InLab runs a script on the first node.
func InLab(t *testing.T, script string) string {
	t.Helper()
	return InNode(t, FirstNode, script)
}

// KillNode ends every process of a node with no warning. Its Node object stays, and so does the damage after the
// test: only Up with --nodes puts an empty node in its place.
func KillNode(t testing.TB, node string) {
	t.Helper()
	Lab(t, "kill-node", node)
}

// Retag makes name stand for another image on every running node, as a push to a registry would. Both are full
// names, such as docker.io/library/busybox:1.36. The image that had the name keeps its digest.
func Retag(t testing.TB, name, image string) {
	t.Helper()
	for _, node := range Nodes(t) {
		Lab(t, "in", "--node", node, "--", "ctr", "--namespace=k8s.io", "images", "tag", "--local", "--force", image, name)
	}
}

// Killer returns a function that ends the process of one of the lab's pods with no warning, and has the pod replaced.
func Killer(t *testing.T, pod string) func() {
	_, id, _ := strings.Cut(Release.Get(t, pod, "{.status.containerStatuses[0].containerID}"), "://")
	cgroups, _ := filepath.Glob("/proc/[0-9]*/cgroup")
	for _, path := range cgroups {
		text, _ := os.ReadFile(path)
		program, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline"))
		if id == "" || !bytes.Contains(text, []byte(id)) || !bytes.HasPrefix(program, []byte("/paddock-")) {
			continue
		}
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		process, err := os.FindProcess(pid)
		if err != nil {
			t.Fatal(err)
		}
		return func() {
			if err := process.Kill(); err != nil {
				t.Fatal(err)
			}
			// A new pod is spared the kubelet's growing pause between restarts.
			Release.Kubectl(t, "delete", pod, "--wait=false")
		}
	}
	t.Fatalf("%s has no process", pod)
	return nil
}
