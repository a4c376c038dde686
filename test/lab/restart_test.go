package lab_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// loadReport is what testdata/load.py prints.
type loadReport struct {
	Sent, Failures, Written []string
	Stopped                 bool
}

func TestRouterRestartFailsNoRequestAndRepeatsNoCommand(t *testing.T) {
	ns, release := labtest.NewNamespace(t), labtest.Release
	ns.Apply(t, labtest.Example(t, "pool.yaml"))
	ns.Apply(t, labtest.Claim("target", "python"))
	ns.AwaitReady(t, "sandboxclaim/target")
	ns.Kubectl(t, "create", "configmap", "load", "--from-file=test/lab/testdata/load.py",
		"--from-literal=SANDBOX="+ns.Get(t, "sandboxclaim/target", "{.status.sandbox.name}"))
	ns.Apply(t, labtest.File(t, "test/lab/testdata/load.yaml"))
	ns.AwaitReady(t, "pod/load")

	old := podsOf(t, "router")
	release.Kubectl(t, "rollout", "restart", "deployment/paddock-router")
	release.Kubectl(t, append([]string{"wait", "--for=delete", "--timeout=10m"}, old...)...)

	ns.Kubectl(t, "exec", "load", "--", "touch", "/tmp/stop")
	var report loadReport
	if output := ns.Kubectl(t, "logs", "load", "--follow"); json.Unmarshal([]byte(output), &report) != nil {
		t.Fatalf("the load gave no report:\n%s", output)
	}
	t.Logf("%d commands", len(report.Sent))
	if !report.Stopped || len(report.Sent) == 0 {
		t.Error("the load did not last through the restart")
	}
	if len(report.Failures) > 0 {
		t.Errorf("%d requests failed:\n%s", len(report.Failures), strings.Join(report.Failures, "\n"))
	}
	slices.Sort(report.Sent)
	slices.Sort(report.Written)
	if diff := cmp.Diff(report.Sent, report.Written); diff != "" {
		t.Errorf("not every command ran exactly once (-sent +written):\n%s", diff)
	}
}
