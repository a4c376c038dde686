package lab_test

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestVariablesOutlastARestartASleepAndAFork(t *testing.T) {
	t.Parallel()
	ns, env := labtest.NewStarter(t)
	const secret = "a value for nobody else"
	labtest.Shell(t, append(env, "PASSED="+secret), "paddock create origin -e MODE=a=b -e PASSED")
	check := func(when, box string) {
		t.Helper()
		if got := labtest.Shell(t, env, "paddock exec "+box+" -- printenv MODE PASSED"); got != "a=b\n"+secret {
			t.Errorf("%s, the variables are %q", when, got)
		}
	}
	check("at first", "origin")

	// The guest crashes on SIGABRT, and the kubelet then restarts its container.
	labtest.Shell(t, env, "paddock exec origin -- sh -c 'kill -ABRT 1; sleep 60' || true")
	check("after a restart", "origin")
	if restarts := ns.Get(t, "pod/origin", "{.status.containerStatuses[0].restartCount}"); restarts != "1" {
		t.Errorf("the container restarted %s times", restarts)
	}

	labtest.Shell(t, env, "paddock suspend origin; paddock resume origin")
	check("after a sleep", "origin")
	check("in a fork", labtest.Shell(t, env, "paddock fork origin"))

	// So far the lab has kept as much as it can, which on gVisor is the guest's memory too.
	ns.Apply(t, "{apiVersion: paddock.dev/v1alpha1, kind: SandboxPolicy, metadata: {name: default}, spec: {suspendMode: Files}}")
	expectInOrder(t, labtest.Shell(t, env, "paddock suspend origin; paddock resume origin"), "suspended, with its files")
	check("after a sleep that kept only files", "origin")

	shown := labtest.Shell(t, env, "kubectl get sandboxclaims,sandboxes,pods,events --output=yaml; kubectl logs --tail=-1 --selector=agents.x-k8s.io/sandbox-uid; paddock history origin")
	if strings.Contains(shown, secret) {
		t.Errorf("a value is shown:\n%s", shown)
	}
}
