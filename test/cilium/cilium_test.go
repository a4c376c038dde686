// Package cilium_test checks what is peculiar to Cilium, on a lab started with --cni cilium.
package cilium_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func newNamespace(t *testing.T) labtest.Namespace {
	t.Helper()
	labtest.Require(t)
	if labtest.Release.Kubectl(t, "get", "crd", "ciliumnodes.cilium.io", "--ignore-not-found") == "" {
		t.Fatal("this lab does not run Cilium: run make e2e SUITE=cilium")
	}
	return labtest.NewNamespace(t)
}

func distinct(words string) int {
	return len(slices.Compact(slices.Sorted(strings.FieldsSeq(words))))
}

// web is a plain pod that serves a page, and a Service in front of it.
func web(name string) string {
	return strings.ReplaceAll(`
apiVersion: v1
kind: Pod
metadata: {name: NAME, labels: {app: NAME}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - {name: web, image: "busybox:1.36", command: [sh, -c, "mkdir /www && echo NAME >/www/index.html && httpd -f -p 8080 -h /www"]}
---
apiVersion: v1
kind: Service
metadata: {name: NAME}
spec: {selector: {app: NAME}, ports: [{port: 80, targetPort: 8080}]}
---`, "NAME", name)
}

func TestTheLabExcludesTheDocumentedLabels(t *testing.T) {
	setting := regexp.MustCompile(`(?m)^labels: '(.+)'$`).FindStringSubmatch(labtest.File(t, "docs/cilium.md"))
	if setting == nil {
		t.Fatal("docs/cilium.md has no labels setting")
	}
	var flags []string
	for _, flag := range regexp.MustCompile("`--labels=(.+?)`").FindAllStringSubmatch(labtest.File(t, "lab/internal/node/cilium_linux.go"), -1) {
		flags = append(flags, flag[1])
	}
	if !slices.Equal(flags, strings.Fields(setting[1])) {
		t.Errorf("the lab has %q and the docs %q", flags, setting[1])
	}
}

func TestSandboxesWithUniqueLabelsShareOneIdentity(t *testing.T) {
	const claims = 6
	ns := newNamespace(t)
	ns.Apply(t, labtest.Example(t, "pool.yaml"))
	// So the first claim relabels a running pod, and most others start their own.
	ns.Await(t, "sandboxwarmpool/python", "{.status.readyReplicas}", "1")
	manifests := web("one") + web("two")
	for i := range claims {
		manifests += fmt.Sprintf(`
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata: {name: job-%[1]d}
spec:
  warmPoolRef: {name: python}
  additionalPodMetadata: {labels: {sandbox.users.io/job: "%[1]d", team.sandbox.users.io/run: "%[1]d"}}
---`, i)
	}
	ns.Apply(t, manifests)
	ns.AwaitReady(t, "sandboxclaims", "--all")
	ns.AwaitReady(t, "pod/one", "pod/two")

	claimed := func(resource, path string) string {
		return ns.Kubectl(t, "get", resource, "--selector=sandbox.users.io/job", "--output=jsonpath={.items[*]"+path+"}")
	}
	testenv.Eventually(t, func() error {
		for _, key := range []string{"sandbox.users.io/job", "team.sandbox.users.io/run", "agents.x-k8s.io/sandbox-name-hash", "agents.x-k8s.io/claim-uid"} {
			if values := claimed("pods", ".metadata.labels."+strings.ReplaceAll(key, ".", `\.`)); distinct(values) != claims {
				return fmt.Errorf("the pods' %s is not unique: %s", key, values)
			}
		}
		return nil
	})
	identities := func(pods ...string) (ids string) {
		testenv.Eventually(t, func() error {
			ids = ns.Kubectl(t, append([]string{"get", "ciliumendpoints", "--ignore-not-found", "--output=jsonpath={.items[*].status.identity.id}"}, pods...)...)
			if len(strings.Fields(ids)) != len(pods) {
				return fmt.Errorf("%v have the identities %q", pods, ids)
			}
			return nil
		})
		return ids
	}
	if ids := identities(strings.Fields(claimed("pods", ".metadata.name"))...); distinct(ids) != 1 {
		t.Errorf("the sandboxes have the identities %s", ids)
	}
	if ids := identities("one", "two"); distinct(ids) != 2 {
		t.Errorf("pods that differ in an ordinary label share the identity %s", ids)
	}
	// The lab collects no identities, so this also counts any that a sandbox had for a moment.
	ever := ns.Kubectl(t, "get", "ciliumidentities", "--selector=io.kubernetes.pod.namespace="+string(ns), "--output=name")
	if distinct(ever) != 3 {
		t.Errorf("want one identity for the sandboxes and two for the other pods, got:\n%s", ever)
	}
}

func TestAGVisorSandboxNeedsNoProxy(t *testing.T) {
	ns, other := newNamespace(t), newNamespace(t)
	ns.Apply(t, web("near")+web("unlisted"))
	other.Apply(t, web("far"))
	ns.Apply(t, `
apiVersion: paddock.dev/v1alpha1
kind: SandboxPolicy
metadata: {name: default}
spec:
  egress:
    domains: [{name: allowed.example.test}, {name: private.example.test}]
    services: [{name: near}, {name: far, namespace: `+string(other)+`}]
    # The lab's pods and Services, and so its DNS.
    cidrs: [{cidr: 10.0.0.0/8}]
---
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: box, annotations: {paddock.dev/guest: inject}}
spec: {podTemplate: {spec: {containers: [{name: main, image: "paddock.local/python:lab"}]}}}`)
	ns.AwaitReady(t, "sandbox/box", "pod/near", "pod/unlisted")
	other.AwaitReady(t, "pod/far")

	if class := ns.Get(t, "pod/box", "{.spec.runtimeClassName}"); class != "gvisor" {
		t.Fatalf("the sandbox runs on %q", class)
	}
	unlisted := ns.Get(t, "service/unlisted", "{.spec.clusterIP}")
	if page := ns.Kubectl(t, "exec", "near", "--", "wget", "-qO-", unlisted); page != "unlisted" {
		t.Fatalf("a plain pod gets %q from the unlisted Service", page)
	}
	const get, noAddress, timedOut = "curl -sm3 ", "exit 6", "exit 28"
	for _, c := range []struct{ script, want string }{
		{"cat /etc/resolv.conf", "ndots:1"},
		{"env | grep -ci _proxy", "exit 1"},
		{get + ns.Get(t, "service/near", "{.spec.clusterIP}"), "near"},
		{get + "near", "near"},
		{get + "far." + string(other), "far"},
		{get + "far." + string(other) + ".svc", "far"},
		{get + "far." + string(other) + ".svc.cluster.local", "far"},
		{get + "allowed.example.test", "allowed.example.test"},
		// Unlike the proxy, Cilium admits whatever address an allowed name has.
		{get + "private.example.test", "private.example.test"},
		{get + "allowed.example.test:8080", timedOut},
		{get + "other.example.test", noAddress},
		{get + "unlisted", noAddress},
		{get + unlisted, timedOut},
	} {
		testenv.Eventually(t, func() error {
			if got := ns.Kubectl(t, "exec", "box", "--", "sh", "-c", c.script+" || echo exit $?"); !strings.Contains(got, c.want) {
				return fmt.Errorf("%s printed %q, want %q", c.script, got, c.want)
			}
			return nil
		})
	}
}

func TestAnOfferReplacesSparesThatLackTheProxy(t *testing.T) {
	labtest.Require(t)
	ns, env, first := labtest.NewWarmStarter(t, "")
	labtest.Shell(t, env, "paddock create early")
	ns.Await(t, "sandboxwarmpool/python-sandbox-pool", "{.status.readyReplicas}", "1")
	spares := func() string {
		return ns.Kubectl(t, "get", "sandboxes", "--selector=agents.x-k8s.io/warm-pool-sandbox", "--output=jsonpath={.items[*].metadata.name}")
	}
	before := spares()
	labtest.Shell(t, env, "paddock allow --on-request allowed.example.test")
	testenv.Eventually(t, func() error {
		if now := spares(); now == "" || strings.Contains(now, before) {
			return fmt.Errorf("the spares were %q and are %q", before, now)
		}
		return nil
	})
	ns.AwaitReady(t, "sandbox/"+spares(), "sandbox/"+first)
	const get = " -- curl -fsS http://allowed.example.test"
	if got := labtest.Shell(t, env, "paddock create late --allow allowed.example.test >&2; paddock exec late"+get); got != "allowed.example.test" {
		t.Errorf("the later claim got %q", got)
	}
	if got := labtest.Shell(t, env, "paddock allow --sandbox early allowed.example.test 2>&1 || true"); !strings.Contains(got, "Suspend the sandbox") {
		t.Errorf("the earlier claim was told %q", got)
	}
	labtest.Shell(t, env, "paddock suspend early; paddock allow --sandbox early allowed.example.test; paddock resume early; paddock exec early"+get)
}

func TestTheManualsCommands(t *testing.T) {
	labtest.Require(t)
	labtest.Follow(t, "docs/cilium.md", "Turning it on")
	const starter, uids = labtest.Namespace("agent-sandbox"), "{.items[*].metadata.uid}"
	before := starter.Get(t, "ciliumnetworkpolicies", uids)
	labtest.Follow(t, "docs/cilium.md", "What the controller writes")
	if after := starter.Get(t, "ciliumnetworkpolicies", uids); before == "" || after == before {
		t.Errorf("the policies were %q, and are %q", before, after)
	}
}
