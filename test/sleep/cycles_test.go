package sleep_test

import (
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

var cycles = flag.Int("cycles", 20, "how many times the sandbox sleeps and wakes")

// census lists what a cycle could leak on the node.
func census(t *testing.T) string {
	return labtest.InLab(t, `
		echo shims $(pgrep -fc '^[^ ]*containerd-shim-runsc') runsc $(pgrep -fc '^[^ ]*runsc(-[a-z]+)? ') wrappers $(pgrep -fc '^[^ ]*paddock-wrapper')
		for folder in /var/lib/paddock/pods /var/lib/paddock/snapshots /var/lib/kubelet/pods /run/containerd/runsc/k8s.io /run/netns; do
			echo $folder $(ls -A $folder | wc -l)
		done`)
}

// mounts counts the node's mounts by their type and the first two folders of their path, which name no pod.
func mounts(t *testing.T) map[string]int {
	counts := map[string]int{}
	for line := range strings.Lines(labtest.InLab(t, `awk '{split($2, path, "/"); print $3, "at /" path[2] "/" path[3]}' /proc/mounts`)) {
		counts[strings.TrimSpace(line)]++
	}
	return counts
}

// awaitSettledNode waits for what earlier tests left on the node to go, so that a census does not count it. Their
// namespaces are deleted in the background, and the drain hold's pod outlasts their last snapshot by up to a minute.
func awaitSettledNode(t *testing.T) {
	release := labtest.Release
	testenv.Eventually(t, func() error {
		if names := release.Kubectl(t, "get", "namespaces", "--field-selector=status.phase=Terminating", "--output=name"); names != "" {
			return fmt.Errorf("an earlier test's namespace is still being deleted: %s", names)
		}
		if names := release.Kubectl(t, "get", "pods", "--selector=app.kubernetes.io/name=paddock-drain-hold", "--output=name"); names != "" {
			return fmt.Errorf("the drain hold's pod is still there: %s", names)
		}
		uids := release.Kubectl(t, "get", "pods", "--all-namespaces", "--output=jsonpath={.items[*].metadata.uid}")
		for _, folder := range glob("var/lib/kubelet/pods/*") {
			if !strings.Contains(uids, filepath.Base(folder)) {
				return fmt.Errorf("the kubelet has not yet removed %s, whose pod is gone", folder)
			}
		}
		return nil
	})
}

func TestCyclesKeepTheProcessAndLeakNothing(t *testing.T) {
	labtest.Require(t)
	labtest.Namespace("agent-sandbox").Await(t, "sandboxwarmpool/python-sandbox-pool", "{.status.readyReplicas}", "2")
	c := startCounter(t)
	awaitSettledNode(t)
	before, mountsBefore := census(t), mounts(t)
	// runsc leaves a lock file behind only now and then, so the test adds one for the node agent to remove.
	labtest.InLab(t, `touch -d '1 hour ago' /run/containerd/runsc/k8s.io/deleted_sandbox:deleted.lock`)
	c.setIdleTimeout(`"2s"`)
	for range *cycles - 1 {
		c.awaitAsleep()
		c.expectSame()
	}
	c.sleepOnce()
	c.expectSame()
	c.expectOneHistory()
	testenv.Eventually(t, func() error {
		if after := census(t); after != before {
			return fmt.Errorf("the node had:\n%s\nand now has:\n%s", before, after)
		}
		if after := mounts(t); !maps.Equal(after, mountsBefore) {
			return fmt.Errorf("the node's mounts were:\n%v\nand now are:\n%v", mountsBefore, after)
		}
		if left := c.snapshot().Name; left != "" {
			return fmt.Errorf("snapshot %s is left", left)
		}
		if left := storedObjects(t, c); len(left) > 0 {
			return fmt.Errorf("the store still has %s", left)
		}
		return nil
	})
	t.Logf("before and after %d cycles:\n%s\nmounts: %v", *cycles, before, mountsBefore)
}
