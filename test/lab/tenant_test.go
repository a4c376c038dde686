package lab_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// dial prints, for each host:port, whether it takes a connection.
const dial = `
import socket, sys
for target in sys.argv[1:]:
    try:
        socket.create_connection(target.split(":"), 2).close()
        print("open", end=" ")
    except OSError:
        print("closed", end=" ")`

func refused(t *testing.T, cmd *exec.Cmd, cause string) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), cause) {
		t.Errorf("%s: got %v %q, want a refusal with %q", cmd, err, output, cause)
	}
}

func TestTenantsAreFencedAndHeldToTheirQuota(t *testing.T) {
	t.Parallel()
	services, server := labtest.NewNamespace(t), labtest.File(t, "test/lab/testdata/server.yaml")
	values := filepath.Join(t.TempDir(), "values.yaml")
	if err := os.WriteFile(values, []byte("starter: {image: paddock.local/python:lab}"), 0o644); err != nil {
		t.Fatal(err)
	}
	const red, blue = labtest.Namespace("agent-red"), labtest.Namespace("agent-blue")
	t.Cleanup(func() {
		red.Kubectl(t, "delete", "namespace", string(red), string(blue), "--ignore-not-found", "--wait=false")
	})
	labtest.Output(t, labtest.Paddock("tenant", "create", "red", "-f", values, "--service", string(services)+"/litellm"))
	labtest.Output(t, exec.Command("helm", "install", "blue", "charts/tenant", "--set=name=blue", "-f", values))
	for _, ns := range []labtest.Namespace{services, red, blue} {
		ns.Kubectl(t, "wait", "--for=create", "serviceaccount/default", labtest.Patience)
		ns.Apply(t, server)
	}
	for _, ns := range []labtest.Namespace{services, red, blue} {
		ns.AwaitReady(t, "pod/litellm")
	}

	address := func(ns labtest.Namespace) string { return ns.Get(t, "pod/litellm", "{.status.podIP}") + ":4000" }
	listed, api := "litellm."+string(services)+".svc.cluster.local:4000", labtest.Namespace("default").Get(t, "service/kubernetes", "{.spec.clusterIP}")+":443"
	expect := func(who, want string, try func(command ...string) string, targets ...string) {
		t.Helper()
		// This CNI fences a new pod a moment after it starts.
		testenv.Eventually(t, func() error {
			if got := try(append([]string{"python3", "-c", dial}, targets...)...); got != want {
				return fmt.Errorf("%s to %v: got %s, want %s", who, targets, got, want)
			}
			return nil
		})
	}
	pod := func(ns labtest.Namespace) func(...string) string {
		return func(command ...string) string {
			return ns.Kubectl(t, append([]string{"exec", "litellm", "--"}, command...)...)
		}
	}
	sandbox := func(command ...string) string {
		return labtest.Output(t, labtest.Paddock(append([]string{"run", "-n", string(red), "--"}, command...)...))
	}
	expect("an ordinary pod", "open closed closed", pod(services), api, address(red), address(blue))
	expect("red's pod", "open open closed closed", pod(red), listed, "sandbox-router-svc.agent-sandbox-system:8080", address(blue), api)
	expect("blue's pod", "closed closed closed", pod(blue), listed, address(red), api)
	expect("red's sandbox", "open closed closed closed", sandbox, listed, address(red), address(blue), api)

	apply := func(manifest string) *exec.Cmd {
		kubectl := exec.Command("kubectl", "--namespace", string(red), "create", "--filename=-")
		pod, _, _ := strings.Cut(strings.Replace(manifest, "name: litellm", "name: second", 1), "---")
		kubectl.Stdin = strings.NewReader(pod)
		return kubectl
	}
	refused(t, apply(strings.Replace(server, "name: main", "name: main\n      resources: {requests: {cpu: 500m}}", 1)), "exceeded quota: tenant, requested: requests.cpu=500m")
	refused(t, apply(strings.Replace(server, "runAsUser: 1000", "runAsUser: 0", 1)), `violates PodSecurity "restricted`)
	refused(t, apply(strings.Replace(server, "  containers:", "  priorityClassName: system-node-critical\n  containers:", 1)), "exceeded quota: tenant-priority")
	// Doctor looks at the whole cluster, in which other tests break things on purpose in namespaces of their own.
	testenv.Eventually(t, func() error {
		complaints, _ := labtest.Doctor(t)
		if ours := slices.DeleteFunc(complaints, func(complaint string) bool { return strings.Contains(complaint, " test-") }); len(ours) > 0 {
			return errors.New(strings.Join(ours, "\n"))
		}
		return nil
	})

	refused(t, labtest.Paddock("tenant", "update", "blue", "--cpu", "1"), "helm upgrade")
	closed := filepath.Join(t.TempDir(), "closed.yaml")
	if err := os.WriteFile(closed, []byte("services: []"), 0o644); err != nil {
		t.Fatal(err)
	}
	labtest.Output(t, labtest.Paddock("tenant", "update", "red", "--cpu", "1", "-f", closed))
	labtest.Output(t, apply(strings.Replace(server, "name: main", "name: main\n      resources: {requests: {cpu: 500m}}", 1)))
	red.Kubectl(t, "delete", "pod/second")
	expect("red's pod", "closed", pod(red), listed)
	expect("red's sandbox", "closed", sandbox, listed)

	refused(t, labtest.Paddock("tenant", "delete", "blue", "--force"), "helm uninstall")
	refused(t, labtest.Paddock("tenant", "delete", "red"), "other pods: 1")
	labtest.Output(t, exec.Command("helm", "uninstall", "blue"))
	labtest.Output(t, labtest.Paddock("tenant", "delete", "red", "--force"))
	red.Kubectl(t, "wait", "--for=delete", "namespace/"+string(blue), labtest.Patience)

	if output := labtest.Follow(t, "docs/tenants.md", "From the CLI"); !strings.Contains(output, "agent-research") || !strings.Contains(output, "Deleted") {
		t.Errorf("the manual's example printed %q", output)
	}
	platform := t.TempDir()
	labtest.Output(t, exec.Command("git", "init", platform))
	labtest.Follow(t, "docs/tenants.md", "With Argo CD", "PLATFORM="+platform, "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com")
	if left := labtest.Output(t, labtest.Paddock("tenant", "list", "-o", "json")); left != "[]" {
		t.Errorf("tenants are left: %s", left)
	}
}
