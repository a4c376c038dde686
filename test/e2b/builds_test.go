package e2b_test

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const harborPins = "test/e2b/testdata/requirements-harbor.txt"

// newBuildUser is newUser in a namespace that allows builds.
func newBuildUser(t *testing.T) []string {
	ns, admin := labtest.NewStarter(t)
	labtest.AllowBuilds(t, ns)
	labtest.Shell(t, admin, "paddock allow python.example.test")
	user := userOf(t, ns, admin)
	// A pool keeps a spare for a while after a claim.
	t.Cleanup(func() {
		ns.Kubectl(t, "delete", "sandboxwarmpools", "--all")
	})
	router := user[slices.IndexFunc(user, func(entry string) bool { return strings.HasPrefix(entry, "E2B_API_URL=") })]
	return append(user, strings.Replace(router, "E2B_API_URL", "E2B_VOLUME_API_URL", 1))
}

func TestPythonBuilds(t *testing.T) { pytest(t, newBuildUser(t), sdkPins, "test_builds.py") }

func TestPythonVolumes(t *testing.T) { pytest(t, newBuildUser(t), sdkPins, "test_volumes.py") }

func TestJavaScriptBuildsAndVolumes(t *testing.T) {
	node, dir := nodeProject(t)
	run(t, newBuildUser(t), dir, node, "--test-reporter=spec", "builds.test.mjs")
}

func TestBuildExample(t *testing.T) {
	example := exec.Command(install(t, sdkPins)+"/bin/python", "examples/e2b/build.py", "registry.example.com/python:lab", "hoofbeat")
	example.Env = newBuildUser(t)
	if got := labtest.Output(t, example); !strings.Contains(got, "Successfully installed hoofbeat") || !strings.HasSuffix(got, "hoofbeat==1.0.0") {
		t.Errorf("it printed:\n%s", got)
	}
}

func TestHarbor(t *testing.T) {
	jobs := t.TempDir()
	user := append(newBuildUser(t), "HARBOR_TELEMETRY=off", "LITELLM_LOCAL_MODEL_COST_MAP=True")
	// Whatever else it may want from outside gets a refusal from this test.
	nowhere := httptest.NewServer(http.NotFoundHandler())
	defer nowhere.Close()
	user = append(user, "HTTPS_PROXY="+nowhere.URL)
	// The oracle is the agent that runs the task's own solution, so no model is asked.
	run(t, user, "testdata", install(t, harborPins)+"/bin/harbor", "run", "--path", "harbor-task", "--env", "e2b", "--agent", "oracle", "--jobs-dir", jobs)
	if got := labtest.Shell(t, []string{"JOBS=" + jobs}, `cat "$JOBS"/*/*/verifier/reward.txt || cat "$JOBS"/*/*/exception.txt`); got != "1" {
		t.Errorf("the reward is %s", got)
	}
}
