package guest_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// These tests run real Python kernels. The end-to-end suite has the other languages, charts and tables, and E2B's SDKs.

var jupyterFolder = sync.OnceValues(func() ([]byte, error) {
	install := exec.Command("hack/script-env.sh", "guest/testdata/requirements.txt")
	install.Dir, install.Stderr = "..", os.Stderr
	return install.Output()
})

// withJupyter gives the test's guests a Python that has ipykernel, and an empty home folder.
func withJupyter(t *testing.T) {
	if _, err := exec.LookPath("micromamba"); err != nil {
		t.Skip("not run: it needs micromamba")
	}
	t.Setenv("PATH", string(bytes.TrimSpace(must(jupyterFolder())))+"/bin:"+os.Getenv("PATH"))
	t.Setenv("HOME", t.TempDir())
}

type notebook struct {
	*guesttest.Guest
	t *testing.T
}

// cell is a request to run code.
type cell struct {
	Code      string            `json:"code"`
	Context   string            `json:"context_id,omitempty"`
	Variables map[string]string `json:"env_vars,omitempty"`
}

// execution is what a cell's events come to.
type execution struct{ Text, Stdout, Stderr, Error string }

func (n notebook) call(method, path, body string) (int, string) {
	return call(method, n.URL+guestwire.InterpreterPrefix+path, "application/json", strings.NewReader(body))
}

// begin returns a cell's events once the guest has accepted it.
func (n notebook) begin(ctx context.Context, c cell) *bufio.Scanner {
	n.t.Helper()
	url := n.URL + guestwire.InterpreterPrefix + "/execute"
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(must(json.Marshal(c)))))
	response := must(http.DefaultClient.Do(request))
	n.t.Cleanup(func() { _ = response.Body.Close() })
	events := bufio.NewScanner(response.Body)
	events.Buffer(nil, 32*mib)
	if response.StatusCode != http.StatusOK {
		events.Scan()
		n.t.Fatalf("%s: %s: %s", c.Code, response.Status, events.Text())
	}
	return events
}

// beginAndAwait returns once a cell, which must print "go", is running.
func (n notebook) beginAndAwait(ctx context.Context, c cell) *bufio.Scanner {
	events := n.begin(ctx, c)
	for events.Scan() && !strings.Contains(events.Text(), `"go`) {
	}
	return events
}

func (n notebook) finish(events *bufio.Scanner) (e execution) {
	n.t.Helper()
	for events.Scan() {
		var event struct{ Type, Text, Name, Value string }
		check(n.t, json.Unmarshal(events.Bytes(), &event))
		switch event.Type {
		case "result":
			e.Text += event.Text
		case "stdout":
			e.Stdout += event.Text
		case "stderr":
			e.Stderr += event.Text
		case "error":
			e.Error = event.Name + ": " + event.Value
		case "end_of_execution":
			return e
		}
	}
	n.t.Fatalf("the answer ended early (%v), after %+v", events.Err(), e)
	return e
}

func (n notebook) run(c cell) execution { n.t.Helper(); return n.finish(n.begin(n.t.Context(), c)) }

// expect runs a cell. Each field of want is a part of what is expected, and an empty one expects nothing.
func (n notebook) expect(c cell, want execution) {
	n.t.Helper()
	has := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
	if got := n.run(c); !has(got.Text, want.Text) || !has(got.Stdout, want.Stdout) || !has(got.Stderr, want.Stderr) || !has(got.Error, want.Error) {
		n.t.Errorf("%.80s: got %.400q, want %q", c.Code, got, want)
	}
}

func (n notebook) create(body string) string {
	n.t.Helper()
	var created struct{ ID string }
	if status, text := n.call("POST", "/contexts", body); status != http.StatusOK || json.Unmarshal([]byte(text), &created) != nil {
		n.t.Fatalf("creating a context gave %d %s", status, text)
	}
	return created.ID
}

func (n notebook) processes() int {
	return getJSON[guestwire.Activity](n.t, n.URL+guestwire.ActivityPath).Processes
}

func TestCellsKeepStateAndReportOutput(t *testing.T) {
	withJupyter(t)
	n := notebook{guesttest.Start(t), t}
	// The bridge imports modules of these names.
	execute(t, n.Guest, "echo 'raise SystemExit(1)' | tee json.py >tempfile.py", 0)
	n.expect(cell{Code: "import sys; x = 41; print('é'); print('oops', file=sys.stderr)"}, execution{Stdout: "é\n", Stderr: "oops\n"})
	n.expect(cell{Code: "x + 1"}, execution{Text: "42"})
	n.expect(cell{Code: "1 / 0"}, execution{Error: "ZeroDivisionError: division by zero"})
	n.expect(cell{Code: "input()"}, execution{Error: "StdinNotImplementedError"})
	n.expect(cell{Code: "'a' * (17 << 20)"}, execution{Stderr: "text was left out, to keep it within 16 MiB"})
	if got := n.run(cell{Code: "print('é' * 3_000_000, end='')"}); got.Stdout != strings.Repeat("é", 3_000_000) {
		t.Errorf("long output came as %d bytes", len(got.Stdout))
	}
	// More messages than a socket queues by default.
	if got := n.run(cell{Code: "for _ in range(3000): display(1)"}); len(got.Text) != 3000 {
		t.Errorf("%d of 3000 results came", len(got.Text))
	}
	history := getJSON[[]guestwire.Record](t, n.URL+guestwire.HistoryPath)
	if failed := history[3]; len(history) != 8 || fmt.Sprint(failed.Args) != "[python 1 / 0]" || failed.Exit.Code != 1 || history[2].Exit.Code != 0 {
		t.Errorf("the history is %s", must(json.Marshal(history)))
	}
}

func TestContextsAreApartAndOutliveTheirKernels(t *testing.T) {
	withJupyter(t)
	pod := newPod(t, "one")
	g := guesttest.StartKeeping(t, pod)
	n := notebook{&g.Guest, t}
	check(t, os.Mkdir(filepath.Join(n.Root, "sub"), 0o755))
	id := n.create(`{"cwd": "sub"}`)
	n.expect(cell{Code: "import os; x = 1; os.getcwd()", Context: id}, execution{Text: "/work/sub"})
	n.expect(cell{Code: "x"}, execution{Error: "NameError"})

	running := n.beginAndAwait(t.Context(), cell{Code: "print('go', flush=True); import time; time.sleep(999)", Context: id})
	queued := n.begin(t.Context(), cell{Code: "'x' in dir()", Context: id})
	if status, text := n.call("POST", "/contexts/"+id+"/restart", ""); status != http.StatusOK {
		t.Fatalf("a restart gave %d %s", status, text)
	}
	if first, second := n.finish(running), n.finish(queued); !strings.Contains(first.Error, "was restarted") || second != (execution{Text: "False"}) {
		t.Errorf("across a restart, the running cell gave %q and the next %q", first, second)
	}

	post(t, g, guestwire.StopPath)
	check(t, g.Cmd.Wait())
	n.Guest = &guesttest.StartKeeping(t, pod).Guest
	n.expect(cell{Code: "import os; os.getcwd()", Context: id}, execution{Text: "/work/sub", Stderr: "without the state of earlier cells"})
	n.expect(cell{Code: "1", Context: id}, execution{Text: "1"})

	n.call("DELETE", "/contexts/"+id, "")
	if _, list := n.call("GET", "/contexts", ""); strings.Contains(list, id) || strings.Count(list, `"python"`) != 1 || n.processes() != 0 {
		t.Errorf("after a removal there are %d processes and the contexts %s", n.processes(), list)
	}
}

func TestWarmKernelIsNoWorkUntilUsedAndTakesLaterVariables(t *testing.T) {
	withJupyter(t)
	t.Setenv(guestwire.EnvWarmKernel, "python")
	for name, want := range map[string]string{"CHAT": "True 7 own None", "PYTHONHASHSEED": "False 7 own None"} {
		n := notebook{&guesttest.StartKeeping(t, newPod(t, "one")).Guest, t}
		if _, list := n.call("GET", "/contexts", ""); !strings.Contains(list, `"python"`) || n.processes() != 0 {
			t.Errorf("a new sandbox has %d processes and the contexts %s", n.processes(), list)
		}
		call("PUT", n.URL+guestwire.VariablesPath, "", strings.NewReader(`{"`+name+`": "7", "BOTH": "shared"}`))
		// Python reads PYTHONHASHSEED only as it starts, so that variable needs a new kernel.
		show := fmt.Sprintf(`import os; print(b"\0%[1]s=" not in open("/proc/self/environ", "rb").read(), *map(os.getenv, [%[1]q, "BOTH", "B"]))`, name)
		n.expect(cell{Code: show, Variables: map[string]string{"BOTH": "own"}}, execution{Stdout: want})
		n.expect(cell{Code: show, Variables: map[string]string{"B": "it's\n"}}, execution{Stdout: "7 shared it's\n"})
		n.expect(cell{Code: show}, execution{Stdout: "7 shared None"})
		if n.processes() == 0 {
			t.Error("a kernel with state does not count as work")
		}
	}
}

func TestOnlyANewSandboxFailsWithItsWarmKernel(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv(guestwire.EnvWarmKernel, "python")
	state := t.TempDir()
	out, err := guesttest.Command(t, "serve", "--root", t.TempDir(), "--bind", "127.0.0.1", "--port", "0", "--state-dir", state).CombinedOutput()
	if err == nil || !bytes.Contains(out, []byte("PADDOCK_WARM_KERNEL is set, but the sandbox's image has no kernel")) {
		t.Errorf("a new sandbox ended with %v: %s", err, out)
	}
	check(t, os.WriteFile(filepath.Join(state, "contexts.json"), []byte("[]"), 0o600))
	n := notebook{guesttest.Start(t, "--state-dir", state), t}
	if status, text := n.call("POST", "/execute", `{"code": "1"}`); status != http.StatusNotFound || !strings.Contains(text, "add Python 3, ipykernel") {
		t.Errorf("a cell gave %d %s", status, text)
	}
}

func TestCellIsInterruptedWhenItsCallerLeaves(t *testing.T) {
	withJupyter(t)
	n := notebook{guesttest.Start(t), t}
	abandon := func(code string) {
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		n.beginAndAwait(ctx, cell{Code: code})
	}
	abandon("import time; x = 7; print('go', flush=True); time.sleep(999)")
	n.expect(cell{Code: "x"}, execution{Text: "7"})
	abandon("import signal; signal.signal(2, signal.SIG_IGN); print('go', flush=True); time.sleep(999)")
	n.expect(cell{Code: "x"}, execution{Error: "NameError", Stderr: "a cell ran on for 10s after its caller had timed out or left"})
}

func TestDeadKernelIsReportedAndReplaced(t *testing.T) {
	withJupyter(t)
	n := notebook{guesttest.Start(t, "--memory-limit", fmt.Sprint(400*mib)), t}
	const grow = "import time; big = b'x' * (450 << 20); time.sleep(999)"
	n.expect(cell{Code: fmt.Sprintf("import subprocess; subprocess.run(['python3', '-c', %q]).returncode", grow)},
		execution{Text: "-9", Stderr: "out of memory (limit 400 MiB)"})
	for code, why := range map[string]string{
		"import os; os._exit(3)": "The kernel exited with code 3.",
		"import os; os.kill(os.getppid(), 15)\n" + "import time; time.sleep(999)": "The kernel ended on signal 15",
		grow: "The sandbox ran out of memory (limit 400 MiB)",
	} {
		n.expect(cell{Code: code}, execution{Error: "DeadKernelError: " + why})
		eventually(t, "the kernel's processes are gone", func() bool { return n.processes() == 0 })
		n.expect(cell{Code: "1"}, execution{Text: "1", Stderr: why})
	}
}

func TestInterpreterRefusesBadRequests(t *testing.T) {
	withJupyter(t)
	state, saved := t.TempDir(), make([]map[string]string, 15)
	for i := range saved {
		saved[i] = map[string]string{"id": fmt.Sprint(i), "language": "python", "cwd": "/"}
	}
	check(t, os.WriteFile(filepath.Join(state, "contexts.json"), must(json.Marshal(saved)), 0o600))
	n := notebook{guesttest.Start(t, "--state-dir", state), t}
	refuses := func(method, path, body string, status int, words string) {
		t.Helper()
		if got, text := n.call(method, path, body); got != status || !strings.Contains(text, words) {
			t.Errorf("%s %s %.60s: got %d %s", method, path, body, got, text)
		}
	}
	refuses("POST", "/execute", `{"code": 1}`, 400, "send a JSON object")
	refuses("POST", "/execute", `{}`, 400, "no code")
	refuses("POST", "/execute", `{"code": "", "context_id": "0", "language": "python"}`, 400, "not both")
	refuses("POST", "/execute", `{"code": "", "env_vars": {"A=": ""}}`, 400, "equals sign")
	refuses("POST", "/execute", `{"code": "", "language": "a b"}`, 400, "not the name of a language")
	refuses("POST", "/execute", `{"code": "`+strings.Repeat("1", 4*mib)+`"}`, 413, "upload")
	refuses("POST", "/execute", `{"code": "", "context_id": "gone"}`, 404, "no such context")
	refuses("POST", "/execute", `{"code": "", "language": "cobol"}`, 404, "no kernel for cobol: it has kernels for: python")
	refuses("POST", "/contexts", `{"cwd": "missing"}`, 400, "no folder")
	refuses("POST", "/contexts/gone/restart", ``, 404, "no such context")
	refuses("DELETE", "/contexts/gone", ``, 404, "no such context")
	id := n.create(`{}`)
	refuses("POST", "/contexts", `{}`, 429, "16 contexts")
	for range 64 {
		n.begin(t.Context(), cell{Code: "import time; time.sleep(999)", Context: id})
	}
	refuses("POST", "/execute", `{"code": ""}`, 429, "64 cells")
}
