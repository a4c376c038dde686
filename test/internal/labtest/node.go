package labtest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// OnNode returns where a path of the node's /var/lib is on the host.
func OnNode(path string) string {
	return filepath.Join(filepath.Dir(os.Getenv("KUBECONFIG")), "state", path)
}

// InLab runs a script on the lab's node.
func InLab(t *testing.T, script string) string {
	return Output(t, exec.Command("go", "run", "./lab", "in", "--", "sh", "-c", script))
}

// Redeploy changes the release until the test ends.
func Redeploy(t *testing.T, values ...string) {
	Require(t)
	args := []string{"run", "./lab", "up"}
	t.Cleanup(func() { Output(t, exec.Command("go", args[:3]...)) })
	for _, value := range values {
		args = append(args, "--set", value)
	}
	Output(t, exec.Command("go", args...))
	if pods := Release.Kubectl(t, "get", "pods", `--output=go-template={{range .items}}{{if .metadata.deletionTimestamp}}pod/{{.metadata.name}} {{end}}{{end}}`); pods != "" {
		Release.Kubectl(t, append([]string{"wait", "--for=delete", Patience}, strings.Fields(pods)...)...)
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
