package lab_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// standIn is a pod and Service that answer HTTP in another project's place.
func standIn(name, component string, port int) string {
	return fmt.Sprintf(`
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: %[3]d}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s, app.kubernetes.io/component: %[2]s}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - {name: main, image: "paddock.local/python:lab", workingDir: /tmp, command: [python3, -m, http.server, "%[3]d"]}
`, name, component, port)
}

// agent is a Sandbox as other operators make them: v1alpha1, with only a container and no guest.
const agent = `
apiVersion: agents.x-k8s.io/v1alpha1
kind: Sandbox
metadata: {name: agent}
spec:
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - {name: agent, image: "paddock.local/python:lab", workingDir: /tmp, command: [python3, -m, http.server, "8080"]}
`

// fetches waits until a pod can, or cannot, get a URL.
func fetches(t *testing.T, ns labtest.Namespace, pod string, want bool, curl ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		args := append([]string{"exec", pod, "--", "sh", "-c", `curl -s -o /dev/null -m 5 -w '%{http_code}' "$@" || true`, "curl"}, curl...)
		if status := strings.TrimSpace(ns.Kubectl(t, args...)); (status == "200") != want {
			return fmt.Errorf("%s got status %s from %v; want success: %v", pod, status, curl, want)
		}
		return nil
	})
}

// Neither project runs here: stand-ins listen under their names and ports.
func TestPolicyExamplesForKagentAndSympozium(t *testing.T) {
	t.Parallel()
	system, team := labtest.NewNamespace(t), labtest.NewNamespace(t)
	system.Apply(t, standIn("kagent-controller", "controller", 8083)+standIn("nats", "nats", 4222))
	onTheLab := strings.NewReplacer("namespace: kagent", "namespace: "+string(system), "namespace: sympozium-system", "namespace: "+string(system),
		"llm.example.com, ports: [443]", "allowed.example.test, ports: [80]")
	var (
		controller = fmt.Sprintf("http://kagent-controller.%s:8083/", system)
		bus        = fmt.Sprintf("http://nats.%s.svc:4222/", system)
		inbound    = fmt.Sprintf("http://agent.%s:8080/", team)
	)

	team.Apply(t, onTheLab.Replace(labtest.File(t, "examples/policies/kagent.yaml")))
	team.Apply(t, agent)
	system.AwaitReady(t, "pods", "--all")
	team.AwaitReady(t, "sandbox/agent", "sandboxpolicy/default")
	fetches(t, team, "agent", true, controller)
	fetches(t, team, "agent", true, "--noproxy", "*", controller)
	fetches(t, team, "agent", true, "http://allowed.example.test/")
	fetches(t, team, "agent", false, "http://other.example.test/")
	fetches(t, team, "agent", false, bus)
	fetches(t, system, "kagent-controller", true, inbound)
	fetches(t, system, "nats", false, inbound)

	team.Apply(t, onTheLab.Replace(labtest.File(t, "examples/policies/sympozium.yaml")))
	fetches(t, team, "agent", true, bus)
	fetches(t, team, "agent", true, "http://allowed.example.test/")
	fetches(t, team, "agent", false, controller)
	fetches(t, system, "kagent-controller", false, inbound)
}

func TestEveryPolicyExampleIsAccepted(t *testing.T) {
	ns := labtest.NewNamespace(t)
	files, _ := filepath.Glob("../../examples/policies/*.yaml")
	blocks := regexp.MustCompile("(?s)```yaml\n(apiVersion.*?)```").FindAllStringSubmatch(labtest.File(t, "docs/policy.md"), -1)
	if len(files) == 0 || len(blocks) == 0 {
		t.Fatalf("found %d example files and %d examples in the manual", len(files), len(blocks))
	}
	for _, file := range files {
		ns.Apply(t, labtest.File(t, "examples/policies/"+filepath.Base(file)))
	}
	for _, block := range blocks {
		ns.Apply(t, block[1])
	}
	ns.AwaitReady(t, "sandboxpolicy/packages")
}
