package sleep_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// onNode returns where a path of the node's /var/lib is on the host.
func onNode(path string) string {
	return filepath.Join(filepath.Dir(os.Getenv("KUBECONFIG")), "state", path)
}

func glob(pattern string) []string {
	paths, _ := filepath.Glob(onNode(pattern))
	return paths
}

func inLab(t *testing.T, script string) string {
	return labtest.Output(t, exec.Command("go", "run", "./lab", "in", "--", "sh", "-c", script))
}

// redeploy changes the release until the test ends.
func redeploy(t *testing.T, values ...string) {
	labtest.Require(t)
	args := []string{"run", "./lab", "up"}
	t.Cleanup(func() { labtest.Output(t, exec.Command("go", args[:3]...)) })
	for _, value := range values {
		args = append(args, "--set", value)
	}
	labtest.Output(t, exec.Command("go", args...))
	if pods := labtest.Release.Kubectl(t, "get", "pods", `--output=go-template={{range .items}}{{if .metadata.deletionTimestamp}}pod/{{.metadata.name}} {{end}}{{end}}`); pods != "" {
		labtest.Release.Kubectl(t, append([]string{"wait", "--for=delete", labtest.Patience}, strings.Fields(pods)...)...)
	}
}

// killer returns a function that ends the process of one of the lab's pods with no warning, and has the pod replaced.
func killer(t *testing.T, pod string) func() {
	_, id, _ := strings.Cut(labtest.Release.Get(t, pod, "{.status.containerStatuses[0].containerID}"), "://")
	cgroups, _ := filepath.Glob("/proc/[0-9]*/cgroup")
	for _, path := range cgroups {
		text, _ := os.ReadFile(path)
		program, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline"))
		if id == "" || !bytes.Contains(text, []byte(id)) || !bytes.HasPrefix(program, []byte("/paddock-")) {
			continue
		}
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		process, err := os.FindProcess(pid)
		must(t, err)
		return func() {
			must(t, process.Signal(syscall.SIGKILL))
			// A new pod is spared the kubelet's growing pause between restarts.
			labtest.Release.Kubectl(t, "delete", pod, "--wait=false")
		}
	}
	t.Fatalf("%s has no process", pod)
	return nil
}
