package upstream_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"sigs.k8s.io/agent-sandbox/clients/go/sandbox"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// inPod names the sandboxes' namespace to a copy of this program that runs in a pod.
const inPod = "PADDOCK_TEST_IN_POD"

// direct makes that copy dial the sandbox's pod, and not the router.
const direct = "PADDOCK_TEST_DIRECT"

const letClientIn = `{apiVersion: paddock.dev/v1alpha1, kind: SandboxPolicy, metadata: {name: default}, spec: {ingress: [{namespace: %s, ports: [61997]}]}}`

const clientPod = `
apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: client
      image: paddock.local/python:lab
      command: [sleep, "3600"]
      volumeMounts: [{name: scratch, mountPath: /scratch}]
  volumes: [{name: scratch, emptyDir: {}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: client}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agent-sandbox-router-client}
subjects: [{kind: ServiceAccount, name: default}]
`

// The outsider may look, or the client would stop at the API server and never ask the router.
const onlooker = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: onlooker}
rules:
  - {apiGroups: [agents.x-k8s.io, extensions.agents.x-k8s.io], resources: [sandboxes, sandboxclaims], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: onlooker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: onlooker}
subjects: [{kind: ServiceAccount, name: default, namespace: %s}]
`

func TestGoClientInPod(t *testing.T) {
	if namespace := os.Getenv(inPod); namespace != "" {
		useSandbox(t, namespace)
		return
	}
	home, away := labtest.NewNamespace(t), labtest.NewNamespace(t)
	for _, ns := range []labtest.Namespace{home, away} {
		ns.Kubectl(t, "label", "namespace", string(ns), "paddock.dev/router-pod-identity=true")
		ns.Kubectl(t, "wait", "serviceaccount/default", "--for=create", labtest.Patience)
		ns.Apply(t, clientPod)
	}
	home.Apply(t, labtest.Example(t, "pool.yaml"))
	home.Apply(t, fmt.Sprintf(onlooker, away))

	if got := runInPod(t, home, home); !strings.Contains(got, `stdout "42\n"`) {
		t.Fatalf("with the client role:\n%s", got)
	}
	if got := runInPod(t, away, home); !strings.Contains(got, "refused: ") ||
		!strings.Contains(got, "system:serviceaccount:"+string(away)+":default may not reach") {
		t.Errorf("from another namespace, want the router's 403:\n%s", got)
	}
	home.Apply(t, fmt.Sprintf(letClientIn, home))
	home.AwaitReady(t, "sandboxpolicy/default")
	if got := runInPod(t, home, home, direct+"=1"); !strings.Contains(got, `stdout "42\n"`) {
		t.Errorf("at the pod's address:\n%s", got)
	}
}

// runInPod copies this program into the pod in from, and returns what useSandbox prints there.
func runInPod(t *testing.T, from, target labtest.Namespace, env ...string) string {
	t.Helper()
	from.AwaitReady(t, "pod/client")
	path, err := os.Executable()
	check(t, err)
	program, err := os.Open(path)
	check(t, err)
	defer program.Close()
	cmd := exec.Command("kubectl", "--namespace="+string(from), "exec", "--stdin", "client", "--", "env", inPod+"="+string(target),
		"sh", "-c", "cat >/scratch/test && chmod +x /scratch/test && "+strings.Join(env, " ")+" /scratch/test -test.run '^TestGoClientInPod$' -test.timeout 10m")
	cmd.Stdin = program
	return labtest.Output(t, cmd)
}

// useSandbox runs a command in the namespace's claim, which the first pod to come makes.
func useSandbox(t *testing.T, namespace string) {
	ctx := t.Context()
	options := sandbox.Options{APIURL: "http://sandbox-router-svc." + string(labtest.Release) + ".svc:8080", Quiet: true}
	if os.Getenv(direct) != "" {
		options = sandbox.Options{Connectivity: sandbox.ConnectivityInClusterPodIP, ServerPort: 61997, Quiet: true}
	}
	client, err := sandbox.NewClient(ctx, options)
	check(t, err)
	claims, err := client.ListAllSandboxes(ctx, namespace)
	check(t, err)
	var box *sandbox.Sandbox
	if len(claims) == 0 {
		box, err = client.CreateSandbox(ctx, "python", namespace)
	} else {
		box, err = client.GetSandbox(ctx, claims[0], namespace)
	}
	check(t, err)

	// A new network policy takes a moment to reach the node.
	result, err := box.Run(ctx, `python3 -c 'print(6*7)'`, sandbox.WithMaxAttempts(6))
	if refusal, ok := errors.AsType[*sandbox.HTTPError](err); ok && refusal.StatusCode == http.StatusForbidden {
		fmt.Println("refused:", refusal.Body)
		return
	}
	check(t, err)
	fmt.Printf("stdout %q\n", result.Stdout)
}
