// Package nodes_test tries doctor and the conformance suite on clusters that are unlike the usual lab.
package nodes_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

type outcome struct {
	Name, Node, Result string
	Failure            struct{ Expected, Seen string }
}

func conformance(t *testing.T, flags ...string) (outcomes []outcome, output string) {
	reports := t.TempDir()
	printed, _ := exec.Command(filepath.Join(testenv.Root(), "bin/conformance"), append(flags, "--reports="+reports)...).CombinedOutput() // A failure is a result.
	var report struct{ Profiles []struct{ Cases []outcome } }
	if text, err := os.ReadFile(reports + "/conformance.json"); err != nil || json.Unmarshal(text, &report) != nil {
		t.Fatalf("no report: %v\n%s", err, printed)
	}
	for _, profile := range report.Profiles {
		outcomes = append(outcomes, profile.Cases...)
	}
	return outcomes, string(printed)
}

// AWS's agent itself does not run here. Only its kind is installed, which is how Paddock knows such a cluster.
const policyEndpoints = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: policyendpoints.networking.k8s.aws, labels: {test: nodes}}
spec:
  group: networking.k8s.aws
  names: {kind: PolicyEndpoint, plural: policyendpoints}
  scope: Namespaced
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func TestPodsWorkWithTheNamesAndLabelsOfEKSAndGKE(t *testing.T) {
	ns, env := labtest.NewStarter(t)
	labtest.Release.Apply(t, policyEndpoints)
	labtest.Redeploy(t, "controller.uniqueLabels=false")
	t.Cleanup(func() { labtest.Release.Kubectl(t, "delete", "crd", "--selector=test=nodes") })

	if got := labtest.Shell(t, env, "paddock create fork-a >&2; paddock create fork-b >&2; paddock exec fork-a -- hostname"); got != "fork-a" {
		t.Errorf("the host name is %q", got)
	}
	var identities []string
	for pod := range strings.FieldsSeq(ns.Get(t, "pods", "{.items[*].metadata.name}")) {
		identities = append(identities, pod[:strings.LastIndexByte(pod, '-')])
	}
	labels := strings.Fields(ns.Get(t, "pods", "{.items[*].metadata.labels}"))
	if len(slices.Compact(identities)) != 2 || len(slices.Compact(labels)) != 1 {
		t.Errorf("AWS would see the identities %v, and Cilium the labels %v", identities, labels)
	}
	outcomes, output := conformance(t, "--profile=core,durability", "--run=^core/|durability/(sleep|fork|evict)", "--wait=2m")
	if t.Log(output); slices.ContainsFunc(outcomes, func(o outcome) bool { return o.Result != "passed" }) {
		t.Error("not every case has passed")
	}
	labtest.AwaitCleanDoctor(t)
}

func TestANodeThatMapsGVisorToRuncIsNamed(t *testing.T) {
	const good, bad = labtest.FirstNode, "lab-2"
	labtest.Up(t, "--nodes=2", "--false-gvisor")

	outcomes, output := conformance(t, "--profile=isolation", "--run=/kernel-is-")
	t.Log(output)
	var got []string
	for _, o := range outcomes {
		got = append(got, o.Node+" "+o.Result)
		if strings.Contains(o.Failure.Expected, "to set up") {
			t.Errorf("%s on %s failed before it had looked at the kernel", o.Name, o.Node)
		}
	}
	if want := []string{good + " passed", bad + " failed"}; !slices.Equal(got, slices.Concat(want, want)) || !strings.Contains(output, "FAILED kernel-is-gvisor@gvisor on "+bad) {
		t.Errorf("the suite gave %v", got)
	}

	// Cases on several nodes share fixtures, and these must not fail for that.
	if outcomes, output = conformance(t, "--profile=isolation", "--run=/(network-blocks-other|egress-opens-service)"); len(outcomes) < 4 ||
		slices.ContainsFunc(outcomes, func(o outcome) bool { return o.Result != "passed" }) {
		t.Errorf("want the network's cases to pass on both nodes:\n%s", output)
	}

	complaints, exitCode := labtest.Doctor(t)
	said := strings.Join(complaints, "\n")
	if t.Log(said); exitCode != 1 || !strings.Contains(said, "failed kernel: Node "+bad+": ") || strings.Contains(said, "Node "+good+":") {
		t.Errorf("doctor exits with %d", exitCode)
	}
	if complaints, _ := labtest.Doctor(t, "--max-nodes=1"); !strings.Contains(strings.Join(complaints, ""), "1 of 2 nodes got no sandbox") {
		t.Errorf("doctor does not say that it took a sample: %q", complaints)
	}
}
