package e2b_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

var loadImages sync.Once

// newTemplates is labtest.NewStarter with the chart's templates base and code-interpreter, and any further values.
func newTemplates(t *testing.T, values ...string) (labtest.Namespace, []string) {
	ns, admin := labtest.NewStarter(t)
	loadImages.Do(func() { labtest.Lab(t, "load", "base", "code-interpreter") })
	values = append([]string{
		"starter.replicas=0", "starter.image=paddock.local/python:lab", "starter.namespace=" + string(ns),
		"templates.base.image=paddock.local/base:lab", "templates.base.replicas=0",
		"templates.codeInterpreter.image=paddock.local/code-interpreter:lab", "templates.codeInterpreter.replicas=0",
	}, values...)
	ns.Apply(t, labtest.Output(t, exec.Command("helm", "template", "paddock", "charts/paddock",
		"--show-only=templates/starter.yaml", "--show-only=templates/e2b-templates.yaml", "--set="+strings.Join(values, ","))))
	return ns, admin
}

// newTemplateUser is newUser in such a namespace.
func newTemplateUser(t *testing.T, values ...string) (labtest.Namespace, []string) {
	ns, admin := newTemplates(t, values...)
	labtest.Shell(t, admin, "paddock allow python.example.test; paddock allow npm.example.test")
	return ns, userOf(t, ns, admin)
}

func pytestOnTemplates(t *testing.T, pins, file string, values ...string) {
	install(t, pins)
	_, user := newTemplateUser(t, values...)
	pytest(t, user, pins, file)
}

func TestBase(t *testing.T) { pytestOnTemplates(t, sdkPins, "test_base.py") }

func TestStarterStaysTheDefaultOfTheCLI(t *testing.T) {
	_, admin := newTemplates(t)
	const script = "paddock run -- pwd; paddock run --pool base -- pwd"
	if got := labtest.Shell(t, admin, script); got != "/workspace\n/home/user" {
		t.Errorf("%s printed %q", script, got)
	}
}

func TestSudo(t *testing.T) { pytestOnTemplates(t, sdkPins, "test_sudo.py", "templates.sudo=true") }

func TestLangChain(t *testing.T) { pytestOnTemplates(t, sdkPins, "test_langchain.py") }

func TestOpenAIAgents(t *testing.T) { pytestOnTemplates(t, agentsPins, "test_agents.py") }

func TestSmolagents(t *testing.T) { pytestOnTemplates(t, sdkPins, "test_smolagents.py") }

// TestPythonInterpreter has a spare, so that its sandboxes get their variables after their kernels have started.
func TestPythonInterpreter(t *testing.T) {
	install(t, sdkPins)
	ns, user := newTemplateUser(t, "templates.codeInterpreter.replicas=1")
	ns.Await(t, "sandboxwarmpool/code-interpreter", "{.status.readyReplicas}", "1")
	pytest(t, user, sdkPins, "test_interpreter.py")
	ns.Kubectl(t, "delete", "sandboxwarmpool/code-interpreter")
}

func TestJavaScriptInterpreter(t *testing.T) {
	node, dir := nodeProject(t)
	_, user := newTemplateUser(t)
	run(t, user, dir, node, "--test-reporter=spec", "interpreter.test.mjs")
}

func TestInterpreterWithoutMemorySleep(t *testing.T) {
	install(t, sdkPins)
	ns, user := newTemplateUser(t)
	// The memory of a pod with an init container of its own cannot be saved.
	ns.Kubectl(t, "patch", "sandboxtemplate/code-interpreter", "--type=json", `--patch=[{"op": "add", "path": "/spec/podTemplate/spec/initContainers",
		"value": [{"name": "first", "image": "busybox:1.36", "command": ["true"],
			"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}]`)
	pytest(t, user, sdkPins, "test_files_only.py")
}

func TestInterpreterExamples(t *testing.T) {
	node, dir := nodeProject(t)
	_, user := newTemplateUser(t)
	source, _ := filepath.Abs("../../examples/e2b/analysis.py")
	for want, example := range map[string]*exec.Cmd{
		"{'region': ['east', 'west'], 'amount': [42, 5]}": exec.Command(install(t, sdkPins)+"/bin/python", source),
		`{"region":["east","west"],"amount":[42,5]}`:      exec.Command(node, dir+"/analysis.ts"),
	} {
		example.Dir, example.Env, example.Stderr = t.TempDir(), user, t.Output()
		printed, err := example.Output()
		image, _ := os.ReadFile(filepath.Join(example.Dir, "totals.png"))
		if err != nil || string(printed) != want+"\n" || !bytes.HasPrefix(image, []byte("\x89PNG")) {
			t.Errorf("%s printed %q and saved %.10q: %v", example, printed, image, err)
		}
	}
}
