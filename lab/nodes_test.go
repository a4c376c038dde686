package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

func (l testLab) testMountPropagation(t *testing.T) {
	succeed(t, l.lab("in", "--node", "lab-2", "--", "sh", "-ec",
		"cd /var/lib/kubelet; mkdir later; mount -t tmpfs tmpfs later; hostname >later/node"))
	l.eventuallyPrints(t, "web", "cat /kubelet/later/node", "lab-2")
	succeed(t, l.lab("in", "--", "test", "!", "-e", "/var/lib/kubelet/later"))
}

// testImageID names an image as a waking sandbox does: by the ID that it had on another node.
func (l testLab) testImageID(t *testing.T) {
	id := succeed(t, l.kubectl("get", "pod", "python", "--output=jsonpath={.status.containerStatuses[0].imageID}"))
	if !strings.HasPrefix(id, "paddock.local/python@sha256:") {
		t.Fatalf("the image's ID is %q, want a name with a digest", id)
	}
	succeed(t, l.kubectl("run", "pinned", "--image", id, `--overrides={"spec": {"nodeName": "lab-2"}}`, "--", "sleep", "3600"))
	l.eventuallyPrints(t, "pinned", "python3 -c 'print(6*7)'", "42")
}

func (l testLab) testAPIOutage(t *testing.T) {
	succeed(t, l.lab("api", "stop"))
	failsWith(t, l.kubectl("get", "pods"), "refused")
	failsWith(t, l.lab("in", "--", "kubectl", "get", "pods"), "refused")
	succeed(t, l.lab("api", "start"))
	l.eventuallyPrints(t, "python", "curl -sSm5 web", "hello")
}

func (l testLab) testNodeLoss(t *testing.T) {
	succeed(t, l.lab("kill-node", "lab-2"))
	if nodes := succeed(t, l.lab("nodes")); nodes != "lab\n" {
		t.Errorf("the running nodes are %q", nodes)
	}
	failsWith(t, l.lab("in", "--node", "lab-2", "--", "true"), "has ended")
	failsWith(t, l.lab("kill-node", "lab"), "last node")
	succeed(t, l.kubectl("get", "node", "lab-2"))
	l.eventuallyPrints(t, "python", "curl -sSm5 allowed.example.test", "allowed.example.test")
	succeed(t, l.kubectl("wait", "pod/web", "--for=jsonpath={.metadata.deletionTimestamp}", "--timeout=4m"))

	succeed(t, l.lab("up", "--no-install", "--nodes", "2"))
	succeed(t, l.lab("in", "--node", "lab-2", "--", "test", "!", "-e", "/var/lib/kubelet/later"))
	failsWith(t, l.kubectl("get", "pod", "web"), "NotFound")
}

func failsWith(t *testing.T, cmd *exec.Cmd, words string) {
	t.Helper()
	if err := run.Quiet(cmd); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want an error that says %q", cmd, err, words)
	}
}
