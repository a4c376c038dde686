package durability_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// oversized is more than the starter's limit of 512Mi.
const oversized = `b=b"x"*(900<<20)`

func TestOversizedAllocationEndsOnlyItsCommand(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	b := l.newBox(t, "b")
	pod := b.pod(t)
	b.run(t, "echo an earlier command")

	l.expectPaddock(t, 137, []string{"exec", "b", "--", "python3", "-c", oversized}, "out of memory")
	expectWords(t, b.model(t)(t, "python3 -c '"+oversized+"'"), "137", "out of memory")
	b.expectIntact(t)
	l.expectPaddock(t, 0, []string{"history", "b"}, "an earlier command")
	if now := b.pod(t); now.UID != pod.UID || now.Status.ContainerStatuses[0].RestartCount != 0 {
		t.Errorf("the sandbox did not carry on in its container: %+v", now.Status)
	}
}

func TestKilledShimKeepsFilesAndReportsProcesses(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	b := l.newBox(t, "b")
	// A pod that was restored must outlive a crash as one that started cold does.
	for _, pod := range []string{"cold", "restored"} {
		t.Logf("a %s pod", pod)
		ask := b.model(t)
		ask(t, "true")
		b.startJob(t)
		b.crash(t, killShim)
		expectWords(t, ask(t, "true"), "files are still there", "processes have ended")
		b.expectLoss(t, false)
		b.expectIntact(t)
		if pod == "cold" {
			b.sleep(t)
			must(t, b.upload(bounded(t)))
		}
	}
}

func TestSandboxThatRunsOutOfMemoryKeepsFilesAndSaysWhy(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	b := l.newBox(t, "b")
	b.run(t, "echo an earlier command")
	b.crash(t, func(t *testing.T, pod *corev1.Pod) {
		// The guest goes by the limit in the pod's spec, so the node's kernel now acts first.
		lowerMemoryLimit(t, pod, 200<<20)
		if _, err := b.shell(bounded(t), "python3 -c '"+oversized+"'"); err == nil {
			t.Fatal("the allocation succeeded")
		}
	})
	l.expectPaddock(t, 0, []string{"why", "b"}, "out of memory")
	b.expectLoss(t, false, "out of memory")
	b.expectIntact(t)
	l.expectPaddock(t, 0, []string{"history", "b"}, "an earlier command")
}

// crash returns once the sandbox has reported a loss and runs again.
func (b *box) crash(t *testing.T, kill func(*testing.T, *corev1.Pod)) {
	t.Helper()
	b.awaitPhase(t, api.PhaseRunning)
	before := b.condition(t, api.ConditionLost).LastTransitionTime
	kill(t, b.pod(t))
	eventually(t, func() error {
		if lost := b.condition(t, api.ConditionLost); !lost.LastTransitionTime.After(before.Time) {
			return fmt.Errorf("%s reports no new loss: %+v", b.ClaimName(), b.conditions(t))
		}
		return nil
	})
	b.awaitPhase(t, api.PhaseRunning)
}

// killShim finds the shim by its working folder, which is the bundle of the pod's sandbox container.
func killShim(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	killed := labtest.InNode(t, pod.Spec.NodeName, `for pid in $(pgrep -f '^[^ ]*containerd-shim-runsc'); do
		if grep -qs `+string(pod.UID)+` "$(readlink /proc/$pid/cwd)/config.json"; then kill -KILL $pid && echo $pid; fi
	done`)
	if killed == "" {
		t.Fatalf("the pod %s has no shim on %s", pod.Name, pod.Spec.NodeName)
	}
}

// lowerMemoryLimit changes the pod's own cgroup, of either version.
func lowerMemoryLimit(t *testing.T, pod *corev1.Pod, bytes int) {
	t.Helper()
	lowered := false
	must(t, filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Base(filepath.Dir(path)) != "pod"+string(pod.UID) {
			return nil //nolint:nilerr // Other pods' cgroups come and go during the walk.
		}
		if name := entry.Name(); name != "memory.max" && name != "memory.limit_in_bytes" {
			return nil
		}
		lowered = true
		return os.WriteFile(path, fmt.Append(nil, bytes), 0)
	}))
	if !lowered {
		t.Fatalf("the pod %s has no memory cgroup", pod.Name)
	}
}

// model connects to `paddock mcp`. Its result runs a command, and returns the text that a model would read.
func (b *box) model(t *testing.T) func(t *testing.T, command string) string {
	t.Helper()
	server := &mcp.CommandTransport{Command: labtest.Paddock("mcp", "--namespace="+b.Namespace(), "--sandbox="+b.ClaimName())}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), server, nil)
	must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return func(t *testing.T, command string) string {
		t.Helper()
		result, err := session.CallTool(bounded(t), &mcp.CallToolParams{Name: "run_command", Arguments: map[string]string{"command": command}})
		must(t, err)
		var text strings.Builder
		for _, content := range result.Content {
			text.WriteString(content.(*mcp.TextContent).Text)
		}
		t.Logf("the model reads: %s", &text)
		return text.String()
	}
}
