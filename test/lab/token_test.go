package lab_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// holder has no role and no service-account token.
const holder = `
apiVersion: v1
kind: Pod
metadata: {name: holder}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  containers: [{name: holder, image: "paddock.local/python:lab", command: [sleep, "3600"]}]
`

func TestATokenReachesItsSandboxAndNoOther(t *testing.T) {
	t.Parallel()
	ns := labtest.NewNamespace(t)
	ns.Apply(t, labtest.Example(t, "pool.yaml"))
	ns.Apply(t, holder)
	ns.Await(t, "sandboxwarmpool/python", "{.status.readyReplicas}", "1")
	ns.Apply(t, labtest.Claim("mine", "python")+"\n---\n"+labtest.Claim("other", "python"))
	ns.AwaitReady(t, "sandboxclaim/mine", "sandboxclaim/other", "pod/holder")
	sandboxOf := func(claim string) string { return ns.Get(t, "sandboxclaim/"+claim, "{.status.sandbox.name}") }
	mint := func(name string) string {
		return labtest.Output(t, exec.Command("bin/paddock", "token", "-n", string(ns), name, "--ttl", "30m"))
	}
	expect := func(router, token, sandbox, want string) {
		t.Helper()
		got := ns.Kubectl(t, "exec", "holder", "--", "curl", "--silent", "--show-error", "--max-time", "120", "--write-out", "status %{http_code}",
			"--header", "Authorization: Bearer "+token, "--header", "X-Sandbox-Namespace: "+string(ns), "--header", "X-Sandbox-ID: "+sandbox,
			"--data", `{"command": "expr 4000 + 242"}`, "http://"+router+":8080/execute")
		if !strings.Contains(got, want) {
			t.Errorf("sandbox %s through %s: got %q, want %q", sandbox, router, got, want)
		}
	}

	const service = "sandbox-router-svc." + string(labtest.Release)
	mine, other, token := sandboxOf("mine"), sandboxOf("other"), mint("mine")
	expect(service, token, mine, `4242\n`)
	expect(service, token, other, "status 403")
	expect(service, mint(other), other, `4242\n`)
	expect(service, "", mine, "status 401")
	for address := range strings.FieldsSeq(labtest.Release.Kubectl(t, "get", "endpointslices",
		"--selector=kubernetes.io/service-name=sandbox-router-svc", "--output=jsonpath={.items[*].endpoints[?(@.conditions.ready==true)].addresses[0]}")) {
		expect(address, token, mine, `4242\n`)
	}

	ns.Kubectl(t, "delete", "sandboxclaim/mine", "--cascade=foreground", labtest.Patience)
	expect(service, token, mine, "status 403")

	log := labtest.Release.Kubectl(t, "logs", "--selector=paddock.dev/component=router", "--tail=-1", "--since=15m")
	audited := false
	for line := range strings.Lines(log) {
		audited = audited || strings.Contains(line, `"via":"scoped-token"`) && strings.Contains(line, `"sandbox":"`+mine+`"`)
	}
	if leaked := strings.Contains(log, token); !audited || leaked {
		t.Errorf("the routers' logs show the token's use: %v; the token itself: %v", audited, leaked)
	}
}
