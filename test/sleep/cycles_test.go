package sleep_test

import (
	"flag"
	"fmt"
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
		done
		echo mounts $(wc -l < /proc/mounts)`)
}

func TestCyclesKeepTheProcessAndLeakNothing(t *testing.T) {
	labtest.Require(t)
	labtest.Namespace("agent-sandbox").Await(t, "sandboxwarmpool/python-sandbox-pool", "{.status.readyReplicas}", "2")
	c := startCounter(t)
	before := census(t)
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
		if left := c.snapshot().Name; left != "" {
			return fmt.Errorf("snapshot %s is left", left)
		}
		if left := storedObjects(t, c); len(left) > 0 {
			return fmt.Errorf("the store still has %s", left)
		}
		return nil
	})
	t.Logf("before and after %d cycles:\n%s", *cycles, before)
}
