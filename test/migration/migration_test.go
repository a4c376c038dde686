// Package migration_test follows docs/migration.md on a lab started with "up --upstream".
package migration_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const (
	note          = "written before the move"
	templateRules = "networkpolicy/web-network-policy"
	// The address that plays the internet in the lab.
	outside = "http://198.51.100.10/"
)

func TestMoveFromUpstreamAndBack(t *testing.T) {
	labtest.Require(t)
	if labtest.Release.Kubectl(t, "get", "deployment/agent-sandbox-controller", "--ignore-not-found") == "" {
		t.Skip("not run: it needs a lab started with: go run ./lab up --upstream")
	}
	ns := labtest.NewNamespace(t)
	env := []string{"HOME=" + t.TempDir(), "REGISTRY=paddock.local", "NAMESPACE=" + string(ns)}
	kept := populate(t, ns)
	before, oldSpare := identity(t, ns, kept), readySpare(t, ns, "")
	awaitInternet(t, ns, kept, true)
	imitateConversionWebhook(t)

	labtest.Follow(t, "docs/migration.md", "Move", env...)
	for _, name := range kept {
		ns.Await(t, "pod/"+name, `{.metadata.labels.paddock\.dev/sandbox}`, "true")
	}
	awaitInternet(t, ns, kept, false)
	if egress := ns.Get(t, templateRules, "{.spec.egress[*].to[*].ipBlock}"); egress != "" {
		t.Errorf("the template's policy still allows %s", egress)
	}
	ns.Kubectl(t, "wait", "pod/"+oldSpare, "--for=delete", labtest.Patience)
	claimSpare(t, ns, "moved", readySpare(t, ns, oldSpare))
	if class := ns.Get(t, "pod/"+sandboxOf(t, ns, "moved"), "{.spec.runtimeClassName}"); class != "gvisor" {
		t.Errorf("a new claim's runtime class is %q", class)
	}
	awaitNoteThroughRouter(t, ns)
	expectUntouched(t, ns, kept, before)

	labtest.Follow(t, "docs/migration.md", "Go back", env...)
	awaitInternet(t, ns, kept, true)
	ns.Apply(t, labtest.Claim("returned", "warm"))
	ns.AwaitReady(t, "sandboxclaim/returned")
	expectUntouched(t, ns, kept, before)
}

// populate has upstream start a warm claim, a cold claim and a bare Sandbox, and returns their pods' names.
func populate(t *testing.T, ns labtest.Namespace) []string {
	ns.Apply(t, labtest.File(t, "test/migration/testdata/before.yaml"))
	claimSpare(t, ns, "warm", readySpare(t, ns, ""))
	ns.Apply(t, labtest.Claim("cold", "empty"))
	ns.AwaitReady(t, "sandboxclaim/cold", "sandbox/bare")
	ns.Kubectl(t, "exec", "bare", "--", "sh", "-c", "echo "+note+" >/data/note")
	return []string{sandboxOf(t, ns, "warm"), sandboxOf(t, ns, "cold"), "bare"}
}

// imitateConversionWebhook gives the CRDs the setting that v0.5 does. With one version, nothing calls it.
func imitateConversionWebhook(t *testing.T) {
	for _, crd := range []string{"sandboxes", "sandboxclaims.extensions", "sandboxtemplates.extensions", "sandboxwarmpools.extensions"} {
		labtest.Release.Kubectl(t, "patch", "crd", crd+".agents.x-k8s.io", "--type=merge", "--field-manager=v0.5", "--patch",
			`{"spec": {"conversion": {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"],
			"clientConfig": {"service": {"namespace": "agent-sandbox-system", "name": "stopped-webhook"}}}}}}`)
	}
}

func sandboxOf(t *testing.T, ns labtest.Namespace, claim string) string {
	return ns.Get(t, "sandboxclaim/"+claim, "{.status.sandbox.name}")
}

// readySpare waits for the pool's one member, other than the one named.
func readySpare(t *testing.T, ns labtest.Namespace, except string) (name string) {
	testenv.Eventually(t, func() error {
		name = ns.Get(t, "sandboxes", `{.items[?(@.metadata.ownerReferences[0].kind=="SandboxWarmPool")].metadata.name}`)
		if len(strings.Fields(name)) != 1 || name == except {
			return fmt.Errorf("the pool's members are %q", name)
		}
		return nil
	})
	ns.AwaitReady(t, "sandbox/"+name)
	return name
}

func claimSpare(t *testing.T, ns labtest.Namespace, claim, spare string) {
	ns.Apply(t, labtest.Claim(claim, "warm"))
	ns.AwaitReady(t, "sandboxclaim/"+claim)
	if got := sandboxOf(t, ns, claim); got != spare {
		t.Fatalf("the claim %s got %s, want the warm %s", claim, got, spare)
	}
}

// identity lists what a move must not change.
func identity(t *testing.T, ns labtest.Namespace, pods []string) string {
	facts := []string{
		"claims: " + sandboxOf(t, ns, "warm") + " " + sandboxOf(t, ns, "cold"),
		"volume: " + ns.Get(t, "pvc/data-bare", "{.metadata.uid} {.spec.volumeName} {.metadata.deletionTimestamp}"),
		"service: " + ns.Get(t, "service/bare", "{.metadata.uid}"),
		"file: " + ns.Kubectl(t, "exec", "bare", "--", "cat", "/data/note"),
	}
	for _, name := range pods {
		facts = append(facts, name+": "+ns.Get(t, "pod/"+name,
			"{.metadata.uid} {.metadata.deletionTimestamp} {.status.containerStatuses[*]['containerID','restartCount','state']}"))
	}
	return strings.Join(facts, "\n")
}

func expectUntouched(t *testing.T, ns labtest.Namespace, pods []string, before string) {
	t.Helper()
	ns.AwaitReady(t, "sandboxclaim/warm", "sandboxclaim/cold", "sandbox/bare")
	if after := identity(t, ns, pods); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func awaitInternet(t *testing.T, ns labtest.Namespace, pods []string, want bool) {
	t.Helper()
	for _, name := range pods {
		testenv.Eventually(t, func() error {
			status := ns.Kubectl(t, "exec", name, "--", "sh", "-c", "curl -s -m 5 -o /dev/null -w '%{http_code}' "+outside+" || true")
			if status != map[bool]string{true: "200", false: "000"}[want] {
				return fmt.Errorf("%s got status %q from the outside; should reach it: %v", name, status, want)
			}
			return nil
		})
	}
}

// awaitNoteThroughRouter reads the file from the server that the bare Sandbox has run all along.
func awaitNoteThroughRouter(t *testing.T, ns labtest.Namespace) {
	ns.Kubectl(t, "create", "role", "caller", "--verb=create", "--resource=sandboxes.agents.x-k8s.io/proxy")
	ns.Kubectl(t, "create", "rolebinding", "caller", "--role=caller", "--serviceaccount="+string(ns)+":default")
	ns.Kubectl(t, "run", "caller", "--image=paddock.local/python:lab", "--", "sleep", "3600")
	ns.AwaitReady(t, "pod/caller")
	testenv.Eventually(t, func() error {
		body, err := exec.Command("kubectl", "exec", "caller", "--namespace="+string(ns), "--", "curl", "-sS", "-m", "20",
			"-H", "X-Sandbox-ID: bare", "-H", "X-Sandbox-Namespace: "+string(ns),
			"http://sandbox-router-svc.agent-sandbox-system:8080/note").CombinedOutput()
		if err != nil || string(body) != note+"\n" {
			return fmt.Errorf("the router answered %q (%w)", body, err)
		}
		return nil
	})
}
