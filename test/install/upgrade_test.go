package install_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// nextChart has a new field in claims, and a change that replaces every part's pods.
func nextChart(t *testing.T) (args []string) {
	dir := t.TempDir()
	const crd, field = "/files/crds/sandboxclaims.yaml", "\n              warmPoolRef:\n"
	next := strings.ReplaceAll(labtest.File(t, "charts/paddock"+crd), field, "\n              later:\n                type: string"+field)
	if err := errors.Join(os.CopyFS(dir, os.DirFS(testenv.Root()+"/charts/paddock")), os.WriteFile(dir+crd, []byte(next), 0o644)); err != nil {
		t.Fatal(err)
	}
	args = []string{dir, labImage}
	for _, part := range []string{"controller", "router", "egress", "node"} {
		args = append(args, "--set="+part+".podAnnotations.release=next")
	}
	return args
}

func upgradeAndUninstall(t *testing.T, helm, release string, namespace labtest.Namespace) {
	const pool = "python-sandbox-pool"
	starter.Apply(t, labtest.Claim("first", pool)+"\n---\n"+labtest.Claim("second", pool))
	starter.AwaitReady(t, "sandboxclaim/first", "sandboxclaim/second")
	testenv.Eventually(t, func() error {
		if ready := starter.Get(t, "sandboxes", `{.items[*].status.conditions[?(@.type=="Ready")].status}`); ready != "True True True True" {
			return fmt.Errorf("the claimed sandboxes and the spares are Ready: %s", ready)
		}
		// A pool that has just shrunk still has the pods of its surplus spares.
		if pods := strings.Fields(starter.Kubectl(t, "get", "pods", "--output=name")); len(pods) != 4 {
			return fmt.Errorf("those four sandboxes have the pods %v", pods)
		}
		return nil
	})
	// Objects from early releases name their owners by the older version.
	for sandbox := range strings.FieldsSeq(starter.Kubectl(t, "get", "sandboxes", "--output=name")) {
		starter.Kubectl(t, "patch", sandbox, "--type=json", `--patch=[{"op": "replace", "path": "/metadata/ownerReferences/0/apiVersion", "value": "extensions.agents.x-k8s.io/v1alpha1"}]`)
	}
	containers := func() string {
		return starter.Get(t, "pods", `{range .items[*]}{.metadata.name} {.metadata.deletionTimestamp}{.status.containerStatuses[0].containerID} {.status.containerStatuses[0].state}{"\n"}{end}`)
	}
	before := containers()

	run(t, helm, append(append([]string{"upgrade", release}, nextChart(t)...), "-n", string(namespace), "--wait")...)
	testenv.Eventually(t, func() error {
		if old := namespace.Get(t, "pods", `{range .items[*]}<{.metadata.annotations.release}>{end}`); strings.Contains(old, "<>") {
			return errors.New("pods of the old release are left")
		}
		return nil
	})
	if after := containers(); after != before {
		t.Errorf("the upgrade changed sandboxes from\n%s\nto\n%s", before, after)
	}
	starter.Apply(t, strings.Replace(labtest.Claim("third", pool), "spec: {", "spec: {later: kept, ", 1))
	starter.AwaitReady(t, "sandboxclaim/first", "sandboxclaim/second", "sandboxclaim/third")
	if field, spare, _ := strings.Cut(starter.Get(t, "sandboxclaim/third", "{.spec.later} {.status.sandbox.name}"), " "); field != "kept" || !strings.Contains(before, spare+" ") {
		t.Errorf("a new claim has the field %q, and the sandbox %q; want a spare from before the upgrade", field, spare)
	}

	// The first revision has the starter as hooks, so only another upgrade makes it the release's again.
	run(t, helm, "rollback", release, "1", "-n", string(namespace))
	starter.Kubectl(t, "get", "sandboxwarmpool/"+pool, "sandboxtemplate/python-sandbox-template")
	run(t, helm, "upgrade", release, "charts/paddock", labImage, "-n", string(namespace))

	run(t, helm, "uninstall", release, "-n", string(namespace), "--wait")
	after := containers()
	for claimed := range strings.FieldsSeq(starter.Get(t, "sandboxclaims", "{.items[*].status.sandbox.name}")) {
		_, line, _ := strings.Cut(before, claimed+" ")
		if line, _, _ = strings.Cut(line, "\n"); line == "" || !strings.Contains(after, line) {
			t.Errorf("the uninstall disturbed %s:\n%s", claimed, after)
		}
	}
	starter.Kubectl(t, "get", "sandboxclaim/first", "networkpolicy/paddock-sandboxes")
	if left := starter.Kubectl(t, "get", "--all-namespaces", "--selector=app.kubernetes.io/part-of=paddock", "--output=name",
		"deployments,daemonsets,services,clusterroles,clusterrolebindings,rolebindings,validatingadmissionpolicies,flowschemas,sandboxwarmpools"); left != "" {
		t.Errorf("the uninstall left:\n%s", left)
	}
	labtest.Follow(t, "docs/install.md", "Upgrading and uninstalling")
	if left := run(t, "kubectl", "get", "crds", "--output=name"); strings.Contains(left, "sandbox") {
		t.Errorf("these CRDs are left:\n%s", left)
	}
}
