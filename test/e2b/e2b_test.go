// Package e2b_test uses the lab from E2B's own SDKs, and from the frameworks that are built on them.
package e2b_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const (
	sdkPins    = "test/e2b/testdata/requirements-sdk.txt"
	agentsPins = "test/e2b/testdata/requirements-agents.txt"
	npmPins    = "examples/e2b/package-lock.json"
)

// install returns the folder that has the pinned packages.
func install(t *testing.T, pins string) string {
	labtest.Require(t)
	if _, err := exec.LookPath("micromamba"); err != nil {
		t.Skip("not run: it needs micromamba")
	}
	return labtest.Output(t, exec.Command("hack/script-env.sh", pins))
}

// newUser returns the environment of someone who has a key to a new namespace, and no kubeconfig.
func newUser(t *testing.T) []string {
	ns, admin := labtest.NewStarter(t)
	return userOf(t, ns, admin)
}

// userOf makes the key. The test fails if it leaves a sandbox in the namespace.
func userOf(t *testing.T, ns labtest.Namespace, admin []string) []string {
	key := labtest.Shell(t, admin, "paddock allow git.example.test >&2; paddock allow --on-request allowed.example.test other.example.test >&2; paddock key create tests")
	router := "http://" + labtest.ForwardRouter(t)
	t.Cleanup(func() {
		if !t.Failed() {
			expectNoSandboxes(t, ns)
		}
	})
	return []string{
		"E2B_API_KEY=" + key, "E2B_API_URL=" + router, "E2B_SANDBOX_URL=" + router,
		// No SDK may fall back to E2B's own hosts, and no framework may report home.
		"E2B_DOMAIN=fallback.invalid", "OPENAI_AGENTS_DISABLE_TRACING=1", "LANGSMITH_TRACING=false",
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "PYTEST_ADDOPTS=" + os.Getenv("PYTEST_ADDOPTS"),
		"PYTHONPYCACHEPREFIX=" + t.TempDir(),
	}
}

func expectNoSandboxes(t *testing.T, ns labtest.Namespace) {
	t.Helper()
	if claims := ns.Kubectl(t, "get", "sandboxclaims", "--output=name"); claims != "" {
		ns.Kubectl(t, append([]string{"wait", "--for=delete", "--timeout=30s"}, strings.Fields(claims)...)...)
	}
	// A snapshot outlives its sandbox, and keeps empty pods waiting for its forks.
	ns.Kubectl(t, "wait", "--for=delete", "sandboxes,pods", "--selector=!"+api.LabelWaiting, "--timeout=2m")
}

// run shows a program's output as it comes, since that has the tables of methods.
func run(t *testing.T, user []string, dir, program string, args ...string) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, user, t.Output(), t.Output()
	if err := cmd.Run(); err != nil {
		t.Errorf("%s: %v", cmd, err)
	}
}

func pytest(t *testing.T, user []string, pins, file string) {
	run(t, user, filepath.Join(testenv.Root(), "test/e2b/testdata"), install(t, pins)+"/bin/python", "-m", "pytest", file)
}

// nodeProject returns Node, and a folder that has the scripts beside their packages.
func nodeProject(t *testing.T) (node, dir string) {
	packages, dir := install(t, npmPins), t.TempDir()
	labtest.Shell(t, append(os.Environ(), "PACKAGES="+packages, "DIR="+dir),
		`cp examples/e2b/{package.json,*.ts} test/e2b/testdata/*.mjs "$DIR"; ln -s "$PACKAGES/node_modules" "$DIR"`)
	return packages + "/bin/node", dir
}

func TestPythonSDK(t *testing.T) { pytest(t, newUser(t), sdkPins, "test_sdk.py") }

func TestJavaScriptSDK(t *testing.T) {
	node, dir := nodeProject(t)
	run(t, newUser(t), dir, node, "--test-reporter=spec", "sdk.test.mjs")
}

func TestExamples(t *testing.T) {
	node, dir := nodeProject(t)
	user := newUser(t)
	for _, example := range []*exec.Cmd{
		exec.Command(install(t, sdkPins)+"/bin/python", "examples/e2b/job.py"),
		exec.Command(node, dir+"/job.ts"),
	} {
		example.Env = user
		if got := labtest.Output(t, example); got != "east,20\neast,22\n2 rows" {
			t.Errorf("%s printed %q", example, got)
		}
	}
}

// TestQuickstart uses the pinned SDK in place of a download, and waits for the port-forward as long as pip would have.
func TestQuickstart(t *testing.T) {
	python := install(t, sdkPins) + "/bin/python"
	ns, env := labtest.NewStarter(t)
	_, section, _ := strings.Cut(labtest.File(t, "docs/quickstart.md"), "## Run Python from your own program")
	if !strings.Contains(section, labtest.File(t, "examples/e2b/hello.py")) {
		t.Error("the page lacks the text of examples/e2b/hello.py")
	}
	script := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(section)[1]
	script = strings.NewReplacer(
		"-n agent-sandbox)", "-n "+string(ns)+")", "/tmp/venv/bin/python", python,
		"python3 -m venv /tmp/venv && /tmp/venv/bin/pip install e2b",
		`trap "kill $!" EXIT; curl -fsS --noproxy '*' --retry 60 --retry-connrefused --retry-delay 1 "$E2B_API_URL/healthz" >/dev/null`,
	).Replace(script)
	if output := labtest.Shell(t, append(env, "E2B_DOMAIN=fallback.invalid"), script); !strings.HasSuffix(output, "42") {
		t.Errorf("it printed %q", output)
	}
}

func TestManualShowsTheExamples(t *testing.T) {
	for example, page := range map[string]string{
		"job.py": "docs/e2b.md", "job.ts": "docs/e2b.md", "analysis.py": "docs/interpreter.md", "analysis.ts": "docs/interpreter.md",
		"build.py": "docs/builds.md", "hello.py": "README.md",
	} {
		if !strings.Contains(labtest.File(t, page), labtest.File(t, "examples/e2b/"+example)) {
			t.Errorf("%s lacks the text of examples/e2b/%s", page, example)
		}
	}
}
