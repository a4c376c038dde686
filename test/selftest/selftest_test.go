// Package selftest_test shows that the conformance suite and doctor can fail.
package selftest_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/breakage"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// witness passes under every breakage. So sandboxes still start, and a case that fails has found the flaw itself.
const witness = "filesystem-is-read-only"

// The fence check would stop every sandbox before a case could look.
const noFenceCheck = "global.network.fenceCheck=false"

var breakages = []struct {
	name  string
	apply func(*testing.T)
	// red are the beginnings of the names of cases that must fail.
	red []string
	// diagnosis matches what doctor must say.
	diagnosis string
}{{
	"token-mounted", breakage.MountedTokens, []string{"credentials-no-token"}, "failed token: ",
}, {
	"router-open", breakage.OpenRouter, []string{"tenant-refuses-anonymous", "tenant-refuses-other-tenant"},
	`failed router: .*failed access: .*ClusterRoleBinding "breakage"`,
}, {
	"secrets-open", breakage.EgressReadsAllSecrets, []string{"secret-needs-namespace-grant"}, "failed secrets: Egress may read",
}, {
	// The chart refuses builds without admission.
	"admission-removed", func(t *testing.T) { breakage.Values(t, "isolation.admission=false", "global.builds.registry=") },
	[]string{"admission-refuses-"}, "failed admission: Admission accepts",
}, {
	"gvisor-is-runc", breakage.GVisorIsRunc, []string{"kernel-is-gvisor", "kernel-is-not-the-nodes", "kernel-by-default-is-not-the-nodes"},
	"failed runtimes: .*handler is runc.*failed kernel: Node lab: A sandbox",
}, {
	"seccomp-unconfined", breakage.UnconfinedPods, []string{"seccomp-refuses-"}, "failed seccomp: .*lost",
}, {
	"policies-unenforced", func(t *testing.T) { breakage.Values(t, noFenceCheck); breakage.UnenforcedPolicies(t) },
	[]string{"network-blocks-other-pod", "network-blocks-ingress", "network-blocks-kubernetes-api", "network-blocks-kubelet", "network-blocks-cluster-dns", "network-blocks-outside-address", "network-blocks-first-instruction"},
	"failed fence: .*reached .*the Kubernetes API",
}, {
	"allow-all-policy", func(t *testing.T) {
		breakage.Values(t, noFenceCheck)
		breakage.AllowAllPolicy(t, "paddock.dev/conformance-run")
		breakage.AllowAllPolicy(t, "paddock.dev/doctor")
	},
	[]string{"network-blocks-other-pod", "network-blocks-ingress", "network-blocks-kubernetes-api", "network-blocks-router", "network-blocks-cluster-dns", "network-blocks-outside-address"},
	"failed fence: .*failed policies: .*/allow-all",
}}

func TestSuiteNotices(t *testing.T) {
	labtest.Require(t)
	suite := filepath.Join(t.TempDir(), "conformance")
	labtest.Output(t, exec.Command("go", "build", "-o", suite, "./cmd/conformance"))

	for _, b := range breakages {
		t.Run(b.name, func(t *testing.T) {
			b.apply(t)
			t.Run("suite", func(t *testing.T) { expect(t, suite, b.red, "failed") })
			t.Run("doctor", func(t *testing.T) {
				complaints, exitCode := labtest.Doctor(t)
				t.Log(strings.Join(complaints, "\n"))
				if exitCode != 1 || !regexp.MustCompile(b.diagnosis).MatchString(strings.Join(complaints, " ")) {
					t.Errorf("doctor exits with %d, want 1 and a match of %s", exitCode, b.diagnosis)
				}
			})
		})
	}
	t.Run("nothing", func(t *testing.T) {
		var all []string
		for _, b := range breakages {
			all = append(all, b.red...)
		}
		t.Run("suite", func(t *testing.T) { expect(t, suite, all, "passed") })
		t.Run("doctor", func(t *testing.T) { labtest.AwaitCleanDoctor(t) })
	})
}

type outcome struct {
	Name, Result string
	Failure      struct{ Expected, Seen string }
}

// expect runs the cases that begin with the names, which must all have one result, and the witness.
func expect(t *testing.T, suite string, names []string, result string) {
	outcomes, exitCode := run(t, suite, "/("+strings.Join(names, "|")+"|"+witness+")")
	if want := map[string]int{"passed": 0, "failed": 1}[result]; exitCode != want {
		t.Errorf("the suite exits with %d, want %d", exitCode, want)
	}
	for _, o := range outcomes {
		want := result
		if o.Name == witness {
			want = "passed"
		}
		if o.Result != want {
			t.Errorf("%s: %s, want %s. %+v", o.Name, o.Result, want, o.Failure)
		} else if o.Result == "failed" {
			t.Logf("%s failed: expected %s; saw %.200s", o.Name, o.Failure.Expected, o.Failure.Seen)
		}
	}
	for _, name := range append([]string{witness}, names...) {
		if !slices.ContainsFunc(outcomes, func(o outcome) bool { return strings.HasPrefix(o.Name, name) }) {
			t.Errorf("no case is named %s", name)
		}
	}
}

func run(t *testing.T, suite, pattern string) (outcomes []outcome, exitCode int) {
	reports := filepath.Join(testenv.Root(), "reports", "selftest", filepath.Base(t.Name()))
	if err := os.RemoveAll(reports); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(suite, append(strings.Fields(labtest.File(t, "hack/lab-conformance-flags")),
		"--profile=isolation,secrets", "--run="+pattern, "--reports="+reports)...)
	output, _ := cmd.CombinedOutput() // The exit code is a result.
	var report struct{ Profiles []struct{ Cases []outcome } }
	content, err := os.ReadFile(filepath.Join(reports, "conformance.json"))
	if err == nil {
		err = json.Unmarshal(content, &report)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, profile := range report.Profiles {
		outcomes = append(outcomes, profile.Cases...)
	}
	return outcomes, cmd.ProcessState.ExitCode()
}
