package labtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

// NewStarter returns a new namespace with the starter's template and an empty pool, and the environment of a user
// whose kubeconfig has that namespace and whose PATH has the CLI.
func NewStarter(t testing.TB) (Namespace, []string) {
	t.Helper()
	ns, kubeconfig := NewNamespace(t), filepath.Join(t.TempDir(), "kubeconfig")
	env := append(os.Environ(), "KUBECONFIG="+kubeconfig, "PATH="+filepath.Join(testenv.Root(), "bin")+":"+os.Getenv("PATH"))
	template := Namespace("agent-sandbox").Get(t, "sandboxtemplate/python-sandbox-template", "{.spec}")
	ns.Apply(t, `{apiVersion: extensions.agents.x-k8s.io/v1beta1, kind: SandboxTemplate, metadata: {name: python-sandbox-template, annotations: {paddock.dev/guest: inject}}, spec: `+template+`}
---
{apiVersion: extensions.agents.x-k8s.io/v1beta1, kind: SandboxWarmPool, metadata: {name: python-sandbox-pool}, spec: {replicas: 0, sandboxTemplateRef: {name: python-sandbox-template}}}`)
	if err := os.WriteFile(kubeconfig, []byte(ns.Kubectl(t, "config", "view", "--raw", "--flatten")), 0o600); err != nil {
		t.Fatal(err)
	}
	Shell(t, env, "kubectl config set-context --current --namespace "+string(ns))
	return ns, env
}

// Shell runs a script in the root of the checkout, and ends the test if any command in it fails.
func Shell(t testing.TB, env []string, script string) string {
	t.Helper()
	shell := exec.Command("bash", "-euo", "pipefail", "-c", script)
	shell.Env = env
	return Output(t, shell)
}

// AllowBuilds labels a namespace as an operator would.
func AllowBuilds(t testing.TB, ns Namespace) {
	t.Helper()
	ns.Kubectl(t, "label", "namespace", string(ns), "paddock.dev/allow-root=true", "pod-security.kubernetes.io/enforce=baseline")
}
