package sleep_test

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestBarePodCannotRestoreAnotherNamespacesSnapshot(t *testing.T) {
	c := startCounter(t)
	c.sleepOnce()
	snapshot, thief := c.snapshot(), labtest.NewNamespace(t)
	pod := func(name, labels string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {%[2]s},
  annotations: {dev.gvisor.paddock.sleep: restore, paddock.dev/restore-from: %[3]s, paddock.dev/snapshot: %[3]s, dev.gvisor.internal.restore.host-image-path: /var/lib/paddock/snapshots/%[4]s},
  ownerReferences: [{apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox, name: %[1]s, uid: %[5]s, controller: true}, {apiVersion: v1, kind: Namespace, name: %[6]s, uid: %[7]s}]},
  spec: {runtimeClassName: gvisor, terminationGracePeriodSeconds: 1, containers: [{name: python, image: "paddock.local/python:lab", command: [sleep, "999"]}]}}`,
			name, labels, snapshot.Name, snapshot.UID, snapshot.Status.Origin.SandboxUID, thief, thief.Get(t, "namespace/"+string(thief), "{.metadata.uid}"))
	}
	thief.Apply(t, pod("plain", ""))
	// Even with the controller's right to the label that makes node look at a pod.
	labelled := labtest.Output(t, withInput(pod("counter", `paddock.dev/sandbox: "true"`),
		"kubectl", "create", "--filename=-", "--output=name", "--namespace="+string(thief), "--as=system:serviceaccount:agent-sandbox-system:paddock-controller", "--as-group=system:masters"))
	thief.Await(t, labelled, `{.status.conditions[?(@.type=="paddock.dev/restored")].status}`, "False")
	for _, name := range []string{"plain", "counter"} {
		thief.Await(t, "pod/"+name, "{.status.phase}", "Running")
		if files := glob("var/lib/paddock/pods/" + thief.Get(t, "pod/"+name, "{.metadata.uid}") + "/*.json"); len(files) != 1 || !strings.HasSuffix(files[0], "/sandbox.json") {
			t.Errorf("pod %s has %q, want no ticket and no restore", name, files)
		}
	}
	thief.Kubectl(t, "delete", "pods", "--all", labtest.Patience)
	c.expectSame()
}

// The restored process would tick into its volume if it ran.
func TestNothingRunsUntilTheFenceHolds(t *testing.T) {
	c := startCounter(t)
	c.sleepOnce()
	c.ns.Apply(t, `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open}, spec: {podSelector: {}, policyTypes: [Egress], egress: [{}]}}`)
	size := func() string {
		return labtest.InLab(t, "cat /var/lib/volumes/*"+c.ns.Get(t, "pvc/data-counter", "{.metadata.uid}")+"*/ticks | wc -l")
	}
	before := size()
	c.ns.Kubectl(t, "annotate", "--overwrite", "sandbox/counter", api.AnnotationActiveUntil+"=2200-01-01T00:00:00Z")
	testenv.Eventually(t, func() error {
		if stuck := c.condition(api.ConditionStuck); stuck.Reason != api.ReasonFenceCheckFailed {
			return fmt.Errorf("Stuck is %+v", stuck)
		}
		return nil
	})
	if after := size(); after != before || before == "0" {
		t.Errorf("the volume had %s ticks, and has %s while the pod is unfenced", before, after)
	}
	c.ns.Kubectl(t, "delete", "networkpolicy", "open")
	c.expectSame()
}

func TestRestoredPodWhoseCommandEndsKeepsItsFilesAndSaysSo(t *testing.T) {
	c := startCounter(t)
	c.sleepOnce()
	c.expectSame()
	c.ns.AwaitReady(t, "sandbox/counter")
	// The guest ends with its command, and so may the connection.
	_, _ = c.try(`for p in /proc/[0-9]*; do if [ "$(cat $p/comm)" = python3 ]; then kill -KILL ${p#/proc/}; fi; done`)
	c.ns.Kubectl(t, "wait", "--for=condition=Lost", "sandbox/counter", labtest.Patience)
	c.ns.AwaitReady(t, "pod/counter", "sandbox/counter")
	c.expectRestarted(api.ReasonMemoryLost, "137")
	// A container that has been restarted can still be saved.
	c.sleepOnce()
	c.expectSame()
}

func TestOtherSettings(t *testing.T) {
	labtest.Redeploy(t, "controller.guestDelivery=init-container", "node.snapshots.maxSize=400Mi", "global.runtime.required=false", "global.runtime.default=",
		"starter.replicas=0")
	onGVisor := []string{"      containers:", "      runtimeClassName: gvisor\n      containers:"}

	t.Run("runc stays awake for its memory, and sleeps with its files if told to", func(t *testing.T) {
		c := startCounter(t)
		c.setIdleTimeout(`"2s"`)
		c.ns.Await(t, "sandbox/counter", `{.status.conditions[?(@.type=="KeptAwake")].reason}`, api.ReasonUnsavable)
		if why := c.condition(api.ConditionKeptAwake).Message; !strings.Contains(why, "runc") {
			t.Errorf("KeptAwake says %q, want it to name runc", why)
		}
		c.expectSame()
		c.ns.Kubectl(t, "patch", "sandboxpolicy", "sleepy", "--type=merge", `--patch={"spec":{"suspendMode":"Files"}}`)
		c.sleepOnce()
		c.expectRestarted(api.ReasonFilesOnly, "files")
	})
	t.Run("a guest from an init container is restored", func(t *testing.T) {
		c := startCounter(t, onGVisor...)
		for range 2 {
			c.sleepOnce()
			c.expectSame()
		}
	})
	t.Run("a sandbox that is too large keeps running", func(t *testing.T) {
		c := startCounter(t, onGVisor...)
		c.run("head -c 300M /dev/urandom > /workspace/large")
		_, err := c.sandbox.Suspend(t.Context())
		if _, refused := errors.AsType[*client.SaveError](err); !refused || !strings.Contains(err.Error(), "400Mi") {
			t.Fatalf("got %v, want a SaveError that names the limit", err)
		}
		c.ns.AwaitReady(t, "sandbox/counter")
		c.expectSame()
		c.expectOneHistory()
	})
}

func withInput(input, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(input)
	return cmd
}
