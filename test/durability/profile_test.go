package durability_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

// TestConformanceProfile has a subtest for each case of the durability profile. On this lab, every one can run.
func TestConformanceProfile(t *testing.T) {
	l := newLab(t)
	reports := filepath.Join(testenv.Root(), "reports", "durability-"+os.Getenv("PADDOCK_LAB_MODE"))
	must(t, os.RemoveAll(reports))
	suite := exec.Command("go", "run", "./cmd/conformance", "--profile=durability", "--cordon", "--wait=2m", "--reports="+reports)
	suite.Dir = testenv.Root()
	if output, err := suite.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}

	var report struct {
		Profiles []struct {
			Cases []struct{ Name, Result, Reason string }
		}
	}
	content, err := os.ReadFile(filepath.Join(reports, "conformance.json"))
	must(t, err)
	must(t, json.Unmarshal(content, &report))
	withMemory := false
	for _, c := range report.Profiles[0].Cases {
		withMemory = withMemory || strings.HasSuffix(c.Name, "-with-memory")
		t.Run(c.Name, func(t *testing.T) {
			if c.Result != "passed" {
				t.Errorf("%s %s; see %s", c.Result, c.Reason, reports)
			}
		})
	}
	if withMemory != l.memory {
		t.Errorf("the profile found memory sleep: %t, but the lab should have it: %t", withMemory, l.memory)
	}
}
