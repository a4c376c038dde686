// Package sleep_test checks memory sleep from the node's side, which the conformance suite cannot see. It changes the lab's release.
package sleep_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/kubeconfig"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// counter is a Sandbox that runs testdata/counter.py.
type counter struct {
	t                  *testing.T
	ns                 labtest.Namespace
	kube               kube.Client
	sandbox            *client.Sandbox
	last               reading
	wakesInWaitingPods bool
}

type reading struct {
	Process          string
	Count, Work, Tmp int
	Intact           bool
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startCounter takes pairs of texts to replace in the manifest.
func startCounter(t *testing.T, edits ...string) *counter {
	return startCounterFrom(t, strings.NewReplacer(edits...).Replace(labtest.File(t, "test/sleep/testdata/sandbox.yaml")))
}

func startCounterFrom(t *testing.T, manifest string) *counter {
	c := &counter{t: t, ns: labtest.NewNamespace(t)}
	c.ns.Kubectl(t, "create", "configmap", "counter", "--from-file=test/sleep/testdata/counter.py")
	c.ns.Apply(t, manifest)
	c.ns.Kubectl(t, "wait", "--for=create", "sandbox/counter", labtest.Patience)
	c.ns.AwaitReady(t, "sandbox/counter")
	config, err := kubeconfig.Load("", "")
	must(t, err)
	config.QPS = -1
	log.SetLogger(logr.Discard())
	c.kube, err = kube.New(config, kube.Options{Scheme: scheme.New()})
	must(t, err)
	sdk, err := client.New(client.Options{Config: config})
	must(t, err)
	t.Cleanup(sdk.Close)
	c.sandbox, err = sdk.Attach(t.Context(), client.AttachOptions{Namespace: string(c.ns), Name: "counter"})
	must(t, err)
	c.last = c.read()
	return c
}

func (c *counter) try(script string) (string, error) {
	var stdout, stderr bytes.Buffer
	result, err := c.sandbox.Exec(c.t.Context(), client.Command{Args: []string{"sh", "-c", script}, Stdout: &stdout, Stderr: &stderr})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s: exit code %d: %s", script, result.ExitCode, &stderr)
	}
	return stdout.String(), err
}

func (c *counter) run(script string) string {
	c.t.Helper()
	output, err := c.try(script)
	must(c.t, err)
	return output
}

// ask waits for a program that has just started to listen.
const ask = "curl -sS --retry 60 --retry-delay 1 --retry-connrefused --noproxy '*' localhost:8000"

func (c *counter) read() (r reading) {
	c.t.Helper()
	must(c.t, json.Unmarshal([]byte(c.run(ask)), &r))
	return r
}

// expectSame sends one request, which the process of the last one has to answer.
func (c *counter) expectSame() {
	c.t.Helper()
	c.expectNext(c.read())
}

func (c *counter) expectNext(got reading) {
	c.t.Helper()
	if want := (reading{c.last.Process, c.last.Count + 1, c.last.Work + 1, c.last.Tmp + 1, true}); got != want {
		c.t.Fatalf("got %+v, want %+v; the sandbox says %+v", got, want, c.condition(api.ConditionMemoryKept))
	}
	c.last = got
}

// expectRestarted checks that a new process has the old one's work folder and volume.
func (c *counter) expectRestarted(reason, words string) {
	c.t.Helper()
	c.expectNewProcess(c.last.Work+1, api.ConditionMemoryKept, reason, words)
}

// expectFresh checks that a new process has only the volume.
func (c *counter) expectFresh(words string) {
	c.t.Helper()
	c.expectNewProcess(1, api.ConditionFilesKept, api.ReasonFilesLost, words)
}

func (c *counter) expectNewProcess(work int, condition, reason, words string) {
	c.t.Helper()
	if reason != api.ReasonFilesOnly {
		_, err := c.try("true")
		if lost, told := errors.AsType[*client.LostError](err); !told || lost.Files != (reason == api.ReasonFilesLost) {
			c.t.Fatalf("the next call gives %v, want a LostError for %s", err, reason)
		}
	}
	old := c.last.Process
	if c.last = c.read(); c.last.Process == old || c.last.Count != 1 || c.last.Work != work {
		c.t.Errorf("got %+v, want a new process with Work %d", c.last, work)
	}
	c.run("grep -q " + old + " /data/ticks")
	if kept := c.condition(condition); kept.Status != metav1.ConditionFalse || kept.Reason != reason || !strings.Contains(kept.Message, words) {
		c.t.Errorf("%s is %+v, want False, %s and %q", condition, kept, reason, words)
	}
}

// expectOneHistory fails if any process but the present one has written to the volume, or it has repeated itself.
func (c *counter) expectOneHistory() {
	c.t.Helper()
	ticks := strings.Split(strings.TrimSpace(c.run("cat /data/ticks")), "\n")
	for i, tick := range ticks {
		if want := c.last.Process + " " + strconv.Itoa(i+1); tick != want {
			c.t.Fatalf("tick %d of %d is %q, want %q", i+1, len(ticks), tick, want)
		}
	}
}

func (c *counter) object() *agents.Sandbox {
	var sandbox agents.Sandbox
	must(c.t, c.kube.Get(c.t.Context(), kube.ObjectKey{Namespace: string(c.ns), Name: "counter"}, &sandbox))
	return &sandbox
}

func (c *counter) podName() string {
	return cmp.Or(c.object().Annotations[api.AnnotationPodName], "counter")
}

func (c *counter) condition(kind string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(c.object().Status.Conditions, kind), metav1.Condition{})
}

// snapshot is empty if there is none.
func (c *counter) snapshot() v1alpha1.SandboxSnapshot {
	var list v1alpha1.SandboxSnapshotList
	must(c.t, c.kube.List(c.t.Context(), &list, kube.InNamespace(string(c.ns))))
	return append(list.Items, v1alpha1.SandboxSnapshot{})[0]
}

func (c *counter) setIdleTimeout(value string) {
	c.ns.Kubectl(c.t, "patch", "sandboxpolicy", "sleepy", "--type=merge", `--patch={"spec":{"idleTimeout":`+value+`}}`)
}

func (c *counter) awaitAsleep() {
	c.t.Helper()
	testenv.Eventually(c.t, func() error {
		if status := c.object().Status; api.PhaseOf(status.Conditions) != api.PhaseAsleep {
			return fmt.Errorf("the sandbox is not asleep: %+v", status)
		}
		return nil
	})
	if pods := c.ns.Kubectl(c.t, "get", "pods", "--selector=!paddock.dev/waiting", "--output=name"); pods != "" {
		c.t.Fatalf("the sandbox is asleep, and there are pods: %s", pods)
	}
}

// sleepOnce leaves a sandbox that stays awake after its next wake.
func (c *counter) sleepOnce() {
	c.t.Helper()
	c.setIdleTimeout(`"2s"`)
	c.awaitAsleep()
	c.setIdleTimeout("null")
}
