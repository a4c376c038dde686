// Package durability_test takes sandboxes through drains and crashes on a lab with two nodes, and checks that
// their work is kept or its loss is told. It changes the lab's release, and kills one of its nodes.
package durability_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/kubeconfig"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// patience allows for a node's death and a busy machine. It is never a speed check.
const patience = 4 * time.Minute

// lab is one test's namespace and its ways into the cluster.
type lab struct {
	ns     labtest.Namespace
	config *rest.Config
	kube   kube.Client
	sdk    *client.Client
	nodes  []string
	// memory is true if memory sleep is on, and false under the chart's defaults.
	memory bool
}

func newLab(t *testing.T) *lab {
	t.Helper()
	labtest.Require(t)
	mode := os.Getenv("PADDOCK_LAB_MODE")
	if mode != "defaults" && mode != "memory" {
		t.Fatalf("PADDOCK_LAB_MODE is %q. Set it to defaults or memory, or run make e2e SUITE=durability", mode)
	}
	l := &lab{ns: labtest.NewNamespace(t), memory: mode == "memory"}
	var err error
	l.config, err = kubeconfig.Load("", "")
	must(t, err)
	l.config.QPS = -1
	log.SetLogger(logr.Discard())
	l.kube, err = kube.New(l.config, kube.Options{Scheme: scheme.New()})
	must(t, err)
	l.sdk, err = client.New(client.Options{Config: l.config})
	must(t, err)
	t.Cleanup(l.sdk.Close)

	l.nodes = strings.Fields(l.ns.Get(t, "nodes", "{.items[*].metadata.name}"))
	if len(l.nodes) != 2 {
		t.Fatalf("the lab has the nodes %q. Start it with --nodes 2", l.nodes)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + l.ns.Get(t, "sandboxes,sandboxsnapshots", conditionsPath))
		}
	})
	return l
}

const conditionsPath = `{range .items[*]}{.kind} {.metadata.name}{"\n"}` +
	`{range .status.conditions[*]}  {.type}={.status} {.reason}: {.message}{"\n"}{end}{end}`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually ends the test with check's last error, unless check passes in time.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second / 2) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still not true after %v: %v", patience, err)
		}
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// sideBySide runs a subtest for each of n things at once, and ends the test if one fails.
func sideBySide(t *testing.T, name string, n int, do func(t *testing.T, i int)) {
	t.Helper()
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { t.Run(fmt.Sprintf("%s-%d", name, i), func(t *testing.T) { do(t, i) }) })
	}
	if group.Wait(); t.Failed() {
		t.FailNow()
	}
}

// pool makes a policy, a template and a pool of one name. The template is the starter's, with the pairs of texts
// in edits replaced.
func (l *lab) pool(t *testing.T, name string, spares int, edits ...string) {
	t.Helper()
	spec := labtest.Namespace("agent-sandbox").Get(t, "sandboxtemplate/python-sandbox-template", "{.spec}")
	l.ns.Apply(t, fmt.Sprintf(`
{apiVersion: paddock.dev/v1alpha1, kind: SandboxPolicy, metadata: {name: %[1]s}, spec: {}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: %[1]s, annotations: {paddock.dev/guest: inject, paddock.dev/policy: %[1]s}}
spec: %[2]s
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: %[1]s}
spec: {replicas: %[3]d, sandboxTemplateRef: {name: %[1]s}}`, name, strings.NewReplacer(edits...).Replace(spec), spares))
}

func (l *lab) pods(t *testing.T) []corev1.Pod {
	t.Helper()
	var list corev1.PodList
	must(t, l.kube.List(t.Context(), &list, kube.InNamespace(string(l.ns))))
	return list.Items
}

// cordon closes nodes to new pods until the test ends, or until it calls the result.
func (l *lab) cordon(t *testing.T, nodes ...string) (uncordon func()) {
	t.Helper()
	uncordon = sync.OnceFunc(func() { l.ns.Kubectl(t, append([]string{"uncordon"}, nodes...)...) })
	t.Cleanup(uncordon)
	l.ns.Kubectl(t, append([]string{"cordon"}, nodes...)...)
	return uncordon
}

// drain empties a node as an operator would, and opens it again. It fails if a pod needs its whole grace period.
func (l *lab) drain(t *testing.T, node string) time.Duration {
	t.Helper()
	defer l.cordon(t, node)()
	began := time.Now()
	l.ns.Kubectl(t, "drain", node, "--ignore-daemonsets", "--delete-emptydir-data", "--timeout="+patience.String())
	return time.Since(began).Round(time.Second)
}

func (l *lab) otherNode(node string) string {
	if l.nodes[0] == node {
		return l.nodes[1]
	}
	return l.nodes[0]
}

// awaitRelease waits until all of Paddock's own pods are ready.
func awaitRelease(t *testing.T) {
	t.Helper()
	for _, part := range strings.Fields(labtest.Release.Kubectl(t, "get", "deployments,daemonsets", "--output=name")) {
		labtest.Release.Kubectl(t, "rollout", "status", part, labtest.Patience)
	}
}

// paddock runs the CLI in the namespace, and returns all that it prints.
func (l *lab) paddock(t *testing.T, command string, args ...string) (output string, exitCode int) {
	t.Helper()
	cmd := labtest.Paddock(append([]string{command, "--namespace=" + string(l.ns)}, args...)...)
	printed, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatalf("%v. Run make build", err)
	}
	t.Logf("paddock %s %s: exit code %d\n%s", command, strings.Join(args, " "), cmd.ProcessState.ExitCode(), printed)
	return string(printed), cmd.ProcessState.ExitCode()
}

// expectPaddock runs the CLI, which must exit with a code and print all of the words.
func (l *lab) expectPaddock(t *testing.T, exitCode int, args []string, words ...string) string {
	t.Helper()
	output, got := l.paddock(t, args[0], args[1:]...)
	if got != exitCode {
		t.Errorf("paddock %s exits with %d, want %d", args[0], got, exitCode)
	}
	expectWords(t, output, words...)
	return output
}

func expectWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}
