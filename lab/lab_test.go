package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/lab/internal/node"
)

func TestLab(t *testing.T) {
	l := newTestLab(t)
	succeed(t, l.lab("up", "--no-install", "--nodes", "2"))
	succeed(t, l.kubectl("apply", "-f", "testdata/workloads.yaml"))
	succeed(t, l.kubectl("wait", "--for=condition=Ready", "pod", "--all", "--timeout=5m"))

	t.Run("up again keeps the running cluster", func(t *testing.T) {
		succeed(t, l.lab("up", "--no-install"))
		succeed(t, l.kubectl("get", "pod", "python"))
	})
	for _, c := range []struct{ name, pod, script, want string }{
		{"gVisor", "python", "dmesg", "gVisor"},
		{"Python", "python", "python3 -c 'import ctypes, sqlite3, ssl; print(6*7)'", "42"},
		{"volume", "python", "cd /data && git init -q && ls -a", ".git"},
		{"image volume", "python", "/tools/bin/busybox echo mounted", "mounted"},
		{"Service on another node", "python", "curl -sSm5 web", "hello"},
		{"outside", "web", "wget -qO- b.a.wild.example.test:8080", "b.a.wild.example.test:8080"},
		{"private outside", "python", "curl -sSm5 -w '%{remote_ip}' private.example.test", "192.168.77.10"},
		{"unknown name", "web", "nslookup unknown.test || true", "NXDOMAIN"},
	} {
		t.Run(c.name, func(t *testing.T) { l.eventuallyPrints(t, c.pod, c.script, c.want) })
	}
	t.Run("logs and port-forward", l.testStreams)
	t.Run("network policy", l.testPolicy)
	t.Run("mounts of the node reach a pod", l.testMountPropagation)
	t.Run("an image's ID names it on every node", l.testImageID)
	t.Run("the API server stops and starts", l.testAPIOutage)
	t.Run("a node is killed and replaced", l.testNodeLoss)
	t.Run("a volume goes with its claim", l.testVolumeRemoval)
	t.Run("down leaves nothing", l.testDown)
}

func (l testLab) testStreams(t *testing.T) {
	if logs := succeed(t, l.kubectl("logs", "web")); logs != "hello\n" {
		t.Errorf("logs are %q", logs)
	}
	forward := l.kubectl("port-forward", "--address=127.0.0.1", "web", ":80")
	output, _ := forward.StdoutPipe()
	if err := forward.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = forward.Process.Kill(), forward.Wait() }()
	var port int
	if _, err := fmt.Fscanf(bufio.NewReader(output), "Forwarding from 127.0.0.1:%d", &port); err != nil {
		t.Fatal(err)
	}
	response, err := http.Get(fmt.Sprint("http://127.0.0.1:", port))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if page, _ := io.ReadAll(response.Body); string(page) != "hello\n" {
		t.Errorf("the page is %q", page)
	}
}

// testPolicy has each node enforce one policy: python's node on the way out, and web's on the way in.
func (l testLab) testPolicy(t *testing.T) {
	for policy, target := range map[string]string{"deny.yaml": "198.51.100.10", "deny-ingress.yaml": "web"} {
		probe := "curl -sm2 " + target + " && echo reached || echo blocked"
		l.eventuallyPrints(t, "python", probe, "reached")
		succeed(t, l.kubectl("apply", "-f", "testdata/"+policy))
		l.eventuallyPrints(t, "python", probe, "blocked")
		if page := succeed(t, l.kubectl("get", "--raw", "/api/v1/namespaces/default/pods/web/proxy/")); page != "hello\n" {
			t.Errorf("under %s, the API's proxy gives %q", policy, page)
		}
		succeed(t, l.kubectl("delete", "-f", "testdata/"+policy))
		l.eventuallyPrints(t, "python", probe, "reached")
	}
}

func (l testLab) testVolumeRemoval(t *testing.T) {
	directories := func() string { return succeed(t, l.lab("in", "--", "ls", "/var/lib/volumes")) }
	if directories() == "" {
		t.Fatal("the claim has no directory")
	}
	succeed(t, l.kubectl("delete", "pod/python", "pvc/data"))
	eventually(t, func() error {
		if left := directories() + succeed(t, l.kubectl("get", "pv", "-o", "name")); left != "" {
			return fmt.Errorf("still there: %s", left)
		}
		return nil
	})
}

func (l testLab) testDown(t *testing.T) {
	var record struct {
		Node    node.Config
		Cgroups []string
	}
	data, _ := os.ReadFile(l.path("state", "lab.json"))
	if err := json.Unmarshal(data, &record); err != nil {
		t.Fatal(err)
	}
	id := filepath.Base(record.Node.State)
	if len(mentions(id, "cgroup")) == 0 {
		t.Fatal("no process is in the lab's cgroup")
	}
	succeed(t, l.lab("down"))
	for _, path := range slices.Concat(record.Cgroups, []string{record.Node.State, l.path()}) {
		if _, err := os.Lstat(path); err == nil {
			t.Errorf("%s is left", path)
		}
	}
	if left := slices.Concat(mentions(id, "mountinfo"), mentions(id, "cmdline")); len(left) > 0 {
		t.Errorf("the lab lives on in %v", left)
	}
}

// mentions lists the files /proc/*/name that contain text.
func mentions(text, name string) []string {
	files, _ := filepath.Glob("/proc/[0-9]*/" + name)
	return slices.DeleteFunc(files, func(file string) bool {
		content, _ := os.ReadFile(file)
		return !strings.Contains(string(content), text)
	})
}
