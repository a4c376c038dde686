package sleep_test

import (
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/runtime/fencecheck"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// A waiting pod has passed its own fence check, so a sandbox is restored into it even while egress is down. The guest's
// check then cannot finish until egress is back.
func TestAWakeWhileEgressIsDownKeepsTheMemory(t *testing.T) {
	for name, meanwhile := range map[string]func(*counter){
		"the outage outlasts the check's timeout": func(*counter) { time.Sleep(fencecheck.Timeout + 10*time.Second) },
		"the sandbox is saved in the middle of the check": func(c *counter) {
			c.ns.Kubectl(c.t, "delete", "pod", c.podName(), labtest.Patience)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCounterFrom(t, labtest.File(t, "test/sleep/testdata/claim.yaml"))
			c.sleepOnce()
			waiting := c.awaitWaitingPod()
			awaitFenceCheck(t, string(waiting))

			startEgress := stopEgress(t)
			c.ns.Kubectl(t, "annotate", "--overwrite", "sandbox/counter", api.AnnotationActiveUntil+"=2200-01-01T00:00:00Z")
			c.ns.AwaitReady(t, "sandbox/counter")
			if c.podUID() != waiting {
				t.Fatal("the sandbox did not wake in the pod that was waiting")
			}
			meanwhile(c)
			startEgress()
			c.expectSame()
		})
	}
}

// awaitFenceCheck waits until the node agent has asked for a waiting pod's check, and the check's process has ended.
func awaitFenceCheck(t *testing.T, podUID string) {
	testenv.Eventually(t, func() error {
		order, err := os.Stat(labtest.OnNode("var/lib/paddock/pods/" + podUID + "/fence.json"))
		if err != nil {
			return err
		}
		if time.Since(order.ModTime()) < time.Second || exec.Command("pgrep", "--full", "paddock-fence .* "+podUID).Run() == nil {
			return errors.New("the waiting pod's fence check has not ended")
		}
		return nil
	})
}

// stopEgress returns a function that starts it again, which also runs when the test ends.
func stopEgress(t *testing.T) (start func()) {
	const deployment = "deployment/paddock-egress"
	release := labtest.Release
	replicas := release.Get(t, deployment, "{.spec.replicas}")
	start = func() {
		release.Kubectl(t, "scale", deployment, "--replicas="+replicas)
		release.Kubectl(t, "rollout", "status", deployment, labtest.Patience)
	}
	t.Cleanup(start)
	release.Kubectl(t, "scale", deployment, "--replicas=0")
	release.Kubectl(t, "wait", "--for=delete", "pods", "--selector=paddock.dev/component=egress", labtest.Patience)
	return start
}
