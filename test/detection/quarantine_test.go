package detection_test

import (
	"bufio"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// heartbeat waits for the file "go", runs a harmless trigger, and then keeps printing the seconds since.
const heartbeat = `import os, time
os.chdir("/tmp")
os.path.lexists("xmrig") or os.symlink("/bin/true", "xmrig")
print("waiting", flush=True)
while not os.path.exists("go"): time.sleep(0.2)
os.remove("go")
time.sleep(1)
began = time.monotonic()
os.posix_spawn("./xmrig", ["xmrig"], {})
while True:
    print(time.monotonic() - began, flush=True)
    time.sleep(0.002)`

// spin waits for the same file, and then uses all the processor time that it can get.
const spin = `import os, time
while not os.path.exists("/tmp/go"): time.sleep(0.2)
os.fork()
while True: pass`

func createPython(t testing.TB, ns labtest.Namespace, name, annotations, source string) {
	ns.Apply(t, fmt.Sprintf(`{apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox, metadata: {name: %s, annotations: {%s}}, spec: {podTemplate: {spec: {
runtimeClassName: gvisor, terminationGracePeriodSeconds: 1, volumes: [{name: tmp, emptyDir: {}}],
containers: [{name: main, image: "paddock.local/python:lab", command: [python3, -B, -c, %q],
volumeMounts: [{name: tmp, mountPath: /tmp}], resources: {requests: {cpu: 100m}}}]}}}}`, name, annotations, source))
}

// lastSignOfLife triggers a sandbox that runs heartbeat, and returns the last time that it printed before it was saved.
func lastSignOfLife(t testing.TB, ns labtest.Namespace, name string) float64 {
	logs := exec.CommandContext(t.Context(), "kubectl", "--namespace", string(ns), "logs", "--follow", name)
	output, err := logs.StdoutPipe()
	if err != nil || logs.Start() != nil {
		t.Fatalf("cannot follow the log: %v", err)
	}
	lines := bufio.NewScanner(output)
	for lines.Scan() && lines.Text() != "waiting" {
	}
	ns.Kubectl(t, "exec", name, "--", "touch", "/tmp/go")
	var seconds float64
	for lines.Scan() {
		// The guest has lines of its own.
		if printed, err := strconv.ParseFloat(lines.Text(), 64); err == nil {
			seconds = printed
		}
	}
	if err := logs.Wait(); err != nil {
		t.Fatal(err)
	}
	ns.Kubectl(t, "wait", "sandbox/"+name, `--for=jsonpath={.status.conditions[?(@.type=="FilesKept")].reason}=Saved`, "--timeout=40s")
	return seconds
}

// BenchmarkQuarantine measures from a trigger to the sandbox's last sign of life, by the sandbox's own clock. Each
// iteration has three runs on an idle node, and three while four other sandboxes each spin in two processes.
func BenchmarkQuarantine(b *testing.B) {
	const withGuest, runs, neighbours = "paddock.dev/guest: inject", 3, 4
	for _, c := range []struct{ name, mode, annotations string }{
		{"Memory", "Memory", withGuest}, {"Files", "Files", withGuest}, {"NoGuest", "Memory", ""},
	} {
		b.Run(c.name, func(b *testing.B) {
			seconds := map[string][]float64{}
			for b.Loop() {
				ns := labtest.NewNamespace(b)
				ns.Apply(b, `{apiVersion: paddock.dev/v1alpha1, kind: SandboxPolicy, metadata: {name: default},
spec: {suspendMode: `+c.mode+`, onAlert: {response: Quarantine}}}`)
				for i := range neighbours {
					createPython(b, ns, fmt.Sprint("neighbour-", i), "", spin)
				}
				for i := range runs {
					createPython(b, ns, fmt.Sprint("idle-", i), c.annotations, heartbeat)
					createPython(b, ns, fmt.Sprint("busy-", i), c.annotations, heartbeat)
				}
				ns.Kubectl(b, "wait", "sandboxes", "--all", "--for=condition=Ready", labtest.Patience)
				measure := func(load string) {
					for i := range runs {
						seconds[load] = append(seconds[load], lastSignOfLife(b, ns, fmt.Sprint(load, "-", i)))
					}
				}
				measure("idle")
				for i := range neighbours {
					ns.Kubectl(b, "exec", fmt.Sprint("neighbour-", i), "--", "touch", "/tmp/go")
				}
				measure("busy")
				ns.Kubectl(b, "delete", "sandboxes", "--all", "--wait=false")
			}
			b.ReportMetric(0, "ns/op")
			for load, all := range seconds {
				slices.Sort(all)
				b.ReportMetric(all[len(all)/2], load+"-median-s")
				b.ReportMetric(all[len(all)-1], load+"-worst-s")
			}
		})
	}
}
