package lab_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// gitHost serves a repository over plain HTTP.
const gitHost = `
---
{apiVersion: v1, kind: Service, metadata: {name: git}, spec: {selector: {app: git}, ports: [{port: 8000}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: git, labels: {app: git}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: main
      image: paddock.local/python:lab
      workingDir: /tmp
      readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 1}
      command: [sh, -ec]
      args:
        - |
          git init -q repo
          git -C repo -c user.name=a -c user.email=a@example.test commit -q --allow-empty -m first
          git -C repo update-server-info
          exec python3 -m http.server 8000
`

const fencedBox = `
---
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: box, annotations: {paddock.dev/guest: inject}}
spec:
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: main, image: "paddock.local/python:lab"}]
`

// holdTunnel writes "open" to a file, and then "closed" when the tunnel ends.
const holdTunnel = `
import os, socket, urllib.parse
proxy = urllib.parse.urlparse(os.environ["HTTPS_PROXY"])
s = socket.create_connection((proxy.hostname, proxy.port))
s.sendall(b"CONNECT allowed.example.test:80 HTTP/1.1\r\n\r\n")
assert b" 200 " in s.recv(99)
s.sendall(b"GET / HTTP/1.1\r\nHost: allowed.example.test\r\n\r\n")
print("open", flush=True)
while s.recv(999): pass
print("closed", flush=True)
`

func egressPolicy(egress string) string {
	return "{apiVersion: paddock.dev/v1alpha1, kind: SandboxPolicy, metadata: {name: default}, spec: {egress: {" + egress + "}}}"
}

func TestToolsGoThroughEgress(t *testing.T) {
	t.Parallel()
	ns := labtest.NewNamespace(t)
	ns.Apply(t, gitHost)
	ns.Apply(t, egressPolicy("domains: [{name: allowed.example.test}], services: [{name: git}]"))
	ns.Apply(t, fencedBox)
	ns.AwaitReady(t, "sandbox/box", "pod/git", "sandboxpolicy/default")
	run := func(script string, args ...string) string {
		return ns.Kubectl(t, append([]string{"exec", "box", "--container=main", "--", "sh", "-c", "exec 2>&1; " + script + "\ntrue"}, args...)...)
	}
	await := func(pattern string, get func() string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			if got := get(); !regexp.MustCompile(pattern).MatchString(got) {
				return fmt.Errorf("no %s in %.2000q", pattern, got)
			}
			return nil
		})
	}
	prints := func(script, pattern string) {
		t.Helper()
		await(pattern, func() string { return run(script) })
	}
	if !strings.HasPrefix(run("echo $HTTPS_PROXY"), "http://") {
		t.Skip("not run: the release does not use the proxy")
	}

	prints("curl -fsS http://allowed.example.test/", `^allowed\.example\.test`)
	prints("curl -sS http://other.example.test/", `may not reach other\.example\.test\. Add it to`)
	prints("cd $(mktemp -d) && git clone -q http://git:8000/repo/.git . && git log --format=%s", "^first$")
	prints(`python3 -c 'import socket; print(socket.gethostbyname("allowed.example.test"))'`, `^198\.51\.100\.10$`)

	run(`python3 -c "$0" >/tmp/tunnel 2>&1 </dev/null &`, holdTunnel)
	prints("cat /tmp/tunnel", "^open$")
	ns.Apply(t, egressPolicy("services: [{name: git}]"))
	prints("cat /tmp/tunnel", "^open\nclosed$")

	for _, line := range [][4]string{
		{"allow", "Domain", "http", "allowed.example.test"},
		{"allow", "Domain", "dns", "allowed.example.test"},
		{"allow", "Service", "http", "git"},
		{"deny", "NameNotAllowed", "http", "other.example.test"},
		{"deny", "Revoked", "connect", "allowed.example.test"},
	} {
		await(fmt.Sprintf(`"verdict":%q,"reason":%q,"namespace":%q,"sandbox":"box",.*"protocol":%q,"host":%q`, line[0], line[1], ns, line[2], line[3]),
			func() string {
				return labtest.Release.Kubectl(t, "logs", "--selector=paddock.dev/component=egress", "--tail=-1", "--since=10m")
			})
	}
}
