// Package labtest drives a running lab as a user would, with kubectl.
package labtest

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

// Patience is kubectl's limit for a wait. It allows for a busy machine and is never a speed check.
const Patience = "--timeout=5m"

// Namespace is where kubectl works.
type Namespace string

// Release is the namespace of the controller and the router.
const Release Namespace = "agent-sandbox-system"

// Require skips the test unless it has been given a lab.
func Require(t testing.TB) {
	t.Helper()
	if os.Getenv("PADDOCK_LAB_TESTS") != "1" || os.Getenv("KUBECONFIG") == "" {
		t.Skip("not run: it needs a lab. Run make test-lab, or set PADDOCK_LAB_TESTS=1 and KUBECONFIG")
	}
}

// NewNamespace makes a namespace that lasts as long as the test.
func NewNamespace(t testing.TB) Namespace {
	t.Helper()
	Require(t)
	name := "test-" + strings.ToLower(rand.Text()[:8])
	Release.Kubectl(t, "create", "namespace", name)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + Namespace(name).Kubectl(t, "get", "sandboxclaims,sandboxes,pods,events", "--output=wide"))
		}
		Release.Kubectl(t, "delete", "namespace", name, "--wait=false")
	})
	return Namespace(name)
}

// Kubectl returns what kubectl prints, and ends the test if it fails.
func (n Namespace) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return Output(t, n.command(args...))
}

// Apply applies YAML documents.
func (n Namespace) Apply(t testing.TB, manifests string) {
	t.Helper()
	cmd := n.command("apply", "--filename=-")
	cmd.Stdin = strings.NewReader(manifests)
	Output(t, cmd)
}

// Get returns a JSONPath of an object or a list.
func (n Namespace) Get(t testing.TB, object, path string) string {
	t.Helper()
	return n.Kubectl(t, "get", object, "--output=jsonpath="+path)
}

// AwaitReady waits for the objects' Ready condition.
func (n Namespace) AwaitReady(t testing.TB, objects ...string) {
	t.Helper()
	n.Kubectl(t, append([]string{"wait", "--for=condition=Ready", Patience}, objects...)...)
}

// Await waits until a JSONPath of an object has a value.
func (n Namespace) Await(t testing.TB, object, path, value string) {
	t.Helper()
	n.Kubectl(t, "wait", object, "--for=jsonpath="+path+"="+value, Patience)
}

// Claim returns the manifest of a claim on a pool.
func Claim(name, pool string) string {
	return "{apiVersion: extensions.agents.x-k8s.io/v1beta1, kind: SandboxClaim, metadata: {name: " + name +
		"}, spec: {warmPoolRef: {name: " + pool + "}}}"
}

// Example returns a file of examples/manifests, with the lab's image in place of the public one.
func Example(t testing.TB, name string) string {
	t.Helper()
	return strings.ReplaceAll(File(t, "examples/manifests/"+name), "docker.io/library/python:3.13-slim", "paddock.local/python:lab")
}

// File returns a file of the checkout.
func File(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Output runs a command in the root of the checkout, and ends the test if it fails.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = testenv.Root(), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func (n Namespace) command(args ...string) *exec.Cmd {
	return exec.Command("kubectl", append([]string{"--namespace=" + string(n)}, args...)...)
}
