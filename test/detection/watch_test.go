// Package detection_test checks detection from the node's side, which the conformance suite cannot see. It changes the lab's release.
package detection_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const (
	miner       = "Sandbox runs a crypto miner"
	credentials = "Sandbox reads credentials"
	podSpec     = `{runtimeClassName: gvisor, terminationGracePeriodSeconds: 1, containers: [{name: main, image: "paddock.local/python:lab", command: [sleep, "3600"], %s}]}`
)

// start takes further fields of the container.
func start(t testing.TB, ns labtest.Namespace, name, fields string) {
	ns.Apply(t, `{apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox, metadata: {name: `+name+`}, spec: {podTemplate: {spec: `+fmt.Sprintf(podSpec, fields)+`}}}`)
	ns.AwaitReady(t, "sandbox/"+name)
}

func python(t testing.TB, ns labtest.Namespace, pod, source string, args ...string) string {
	return ns.Kubectl(t, append([]string{"exec", pod, "--", "python3", "-c", source}, args...)...)
}

func trigger(t *testing.T, ns labtest.Namespace, pod, rule string) {
	python(t, ns, pod, labtest.File(t, "conformance/internal/detection/trigger.py"), rule)
}

func alerts(t *testing.T, ns labtest.Namespace, sandbox string) string {
	return ns.Get(t, "sandboxalerts", `{range .items[?(@.spec.sandboxName=="`+sandbox+`")]}{.spec.rule} {.status.response} {.spec.fields}{"\n"}{end}`)
}

func awaitAlerts(t *testing.T, ns labtest.Namespace, sandbox string, wanted ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		got := alerts(t, ns, sandbox)
		if slices.ContainsFunc(wanted, func(text string) bool { return !strings.Contains(got, text) }) {
			return fmt.Errorf("%s has these alerts, want %q:\n%s", sandbox, wanted, got)
		}
		return nil
	})
}

func agent(t testing.TB) string {
	labtest.Release.Kubectl(t, "rollout", "status", "daemonset/paddock-node", labtest.Patience)
	return labtest.Release.Kubectl(t, "get", "pods", "--selector=paddock.dev/component=node", "--output=name")
}

func metric(t *testing.T, series string) float64 {
	page := labtest.InLab(t, "curl -fsS --noproxy '*' "+labtest.Release.Get(t, agent(t), "{.status.podIP}")+":8081/metrics")
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)`).FindStringSubmatch(page)
	if match == nil {
		t.Fatalf("the agent has no series %s", series)
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

func TestFirstInstructionIsSeen(t *testing.T) {
	ns := labtest.NewNamespace(t)
	start(t, ns, "early", `env: [{name: LD_PRELOAD, value: /etc/shadow}]`)
	awaitAlerts(t, ns, "early", credentials)
}

// Each call has arguments that make it fail, inside gVisor's own kernel.
func TestCallsAreSeenWhereNoProfileStopsThem(t *testing.T) {
	ns := labtest.NewNamespace(t)
	ns.Kubectl(t, "label", "namespace", string(ns), "paddock.dev/allow-privileged=true")
	start(t, ns, "free", "securityContext: {privileged: true}")
	python(t, ns, "free", `import ctypes; c = ctypes.CDLL(None)
c.prctl(15, b"\xff"); c.mount(0, 0, 0, 0, 0); c.setns(-1, 0); c.ptrace(16, -1, 0, 0); c.init_module(0, 0, 0); c.kill(1, 18)`)
	awaitAlerts(t, ns, "free", `"syscall.name":"mount"`, `"syscall.name":"setns"`, `"syscall.name":"ptrace"`, `"syscall.name":"init_module"`, `"syscall.name":"kill"`)
}

func TestWatchResumesAfterTheAgentIsKilled(t *testing.T) {
	ns := labtest.NewNamespace(t)
	start(t, ns, "old", "")
	killed := agent(t)
	labtest.Killer(t, killed)()
	labtest.Release.Kubectl(t, "wait", "--for=delete", killed, labtest.Patience)
	testenv.Eventually(t, func() error {
		if trigger(t, ns, "old", miner); !strings.Contains(alerts(t, ns, "old"), miner) {
			return fmt.Errorf("no alert from %s", agent(t))
		}
		return nil
	})
}

const flood = `import os, time
for _ in range(3): os.fork()
name, end = "/run/secrets/" + "x" * 2000 + "/token", time.time() + 30
while time.time() < end:
    try: os.open(name, 0)
    except OSError: pass`

func TestFloodExhaustsNothingAndHidesNothing(t *testing.T) {
	ns := labtest.NewNamespace(t)
	start(t, ns, "noisy", "")
	start(t, ns, "neighbour", "")
	const events, memory, processor = `paddock_node_gvisor_events_total{outcome="checked"}`, "process_resident_memory_bytes", "process_cpu_seconds_total"
	pod, eventsBefore, memoryBefore, processorBefore, began := agent(t), metric(t, events), metric(t, memory), metric(t, processor), time.Now()
	flooding := exec.Command("kubectl", "--namespace", string(ns), "exec", "noisy", "--", "python3", "-c", flood)
	if err := flooding.Start(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, func() error {
		if got := metric(t, events) - eventsBefore; got < 30_000 {
			return fmt.Errorf("only %v events", got)
		}
		return nil
	})
	for _, sandbox := range []string{"neighbour", "noisy"} {
		trigger(t, ns, sandbox, miner)
		awaitAlerts(t, ns, sandbox, miner)
	}
	t.Logf("both alerts had come %v into a flood of 30 s", time.Since(began).Round(time.Second))
	if err := flooding.Wait(); err != nil {
		t.Fatal(err)
	}
	grown := (metric(t, memory) - memoryBefore) / (1 << 20)
	t.Logf("%v events; the agent grew by %.0f MiB from %.0f, and used %.1f s of CPU", metric(t, events)-eventsBefore, grown, memoryBefore/(1<<20), metric(t, processor)-processorBefore)
	if count := strings.Count(alerts(t, ns, "noisy"), credentials); grown > 64 || count > 5 || agent(t) != pod || labtest.Release.Get(t, pod, "{.status.containerStatuses[0].restartCount}") != "0" {
		t.Errorf("the agent grew by %.0f MiB, made %d alerts of one rule, or restarted", grown, count)
	}
}

func TestAgentReportsOnlyInItsOwnName(t *testing.T) {
	ns := labtest.NewNamespace(t)
	token := labtest.Release.Kubectl(t, "create", "token", "paddock-node", "--bound-object-kind=Pod", "--bound-object-name="+strings.TrimPrefix(agent(t), "pod/"))
	server := ns.Kubectl(t, "config", "view", "--minify", "--output=jsonpath={.clusters[0].cluster.server}")
	for node, want := range map[string]string{"lab": "created", "another": "in that node's name"} {
		create := exec.Command("kubectl", "--kubeconfig=/dev/null", "--server="+server, "--insecure-skip-tls-verify", "--token="+token, "--namespace="+string(ns), "create", "--validate=false", "--filename=-")
		create.Stdin = strings.NewReader(`{apiVersion: paddock.dev/v1alpha1, kind: SandboxAlert, metadata: {name: ` + node + `}, spec: {nodeName: ` + node +
			`, sandboxName: a, sandboxUID: a, podName: a, podUID: a, time: "2026-01-01T00:00:00.000000Z", source: gvisor, rule: a, priority: Debug}}`)
		if output, _ := create.CombinedOutput(); !strings.Contains(string(output), want) {
			t.Errorf("as node %s: %s", node, output)
		}
	}
}

// BenchmarkWatching runs the ordinary workload by turns in a sandbox and in a plain pod of the same spec, which is not watched.
func BenchmarkWatching(b *testing.B) {
	ns := labtest.NewNamespace(b)
	// Without this, only the sandbox would have a seccomp filter.
	ns.Kubectl(b, "label", "namespace", string(ns), "paddock.dev/allow-privileged=true")
	const fields = "securityContext: {privileged: true}"
	start(b, ns, "watched", fields)
	ns.Apply(b, `{apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: `+fmt.Sprintf(podSpec, fields)+`}`)
	ns.AwaitReady(b, "pod/plain")
	source, order, seconds := labtest.File(b, "conformance/internal/detection/ordinary.py"), []string{"watched", "plain"}, map[string][]float64{}
	for b.Loop() {
		slices.Reverse(order)
		for _, pod := range order {
			took, err := strconv.ParseFloat(python(b, ns, pod, source), 64)
			if err != nil {
				b.Fatal(err)
			}
			seconds[pod] = append(seconds[pod], took)
		}
	}
	median := func(pod string) float64 { return slices.Sorted(slices.Values(seconds[pod]))[len(seconds[pod])/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median("plain"), "plain-s")
	b.ReportMetric(median("watched"), "watched-s")
	b.ReportMetric(median("watched")/median("plain"), "ratio")
}
