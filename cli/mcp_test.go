package cli_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

type arguments = map[string]any

// agent is an MCP client with a server of its own.
type agent struct {
	*mcp.ClientSession
	t        *testing.T
	stand    *fakerouter.Stand
	server   *exec.Cmd
	input    io.Closer
	progress chan *mcp.ProgressNotificationParams
}

func newAgent(t *testing.T, flags string) *agent {
	a := &agent{t: t, stand: start(t), progress: make(chan *mcp.ProgressNotificationParams, 1000)}
	a.server = shell(t, a.stand, "exec paddock mcp "+flags)
	input, output := must(a.server.StdinPipe()), must(a.server.StdoutPipe())
	check(t, a.server.Start())
	t.Cleanup(func() { _ = a.server.Wait() }) // The test's context has killed it.
	options := &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { a.progress <- r.Params }}
	a.input = input
	a.ClientSession = must(mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(t.Context(), &mcp.IOTransport{Reader: output, Writer: input}, nil))
	return a
}

func (a *agent) call(tool string, input arguments) (text string, result *mcp.CallToolResult) {
	result = must(a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: input}))
	return result.Content[0].(*mcp.TextContent).Text, result
}

// expect returns the last group of a pattern that the answer must match.
func (a *agent) expect(tool string, input arguments, pattern string) string {
	a.t.Helper()
	text, _ := a.call(tool, input)
	match := regexp.MustCompile("(?s)" + pattern).FindStringSubmatch(text)
	if match == nil {
		a.t.Fatalf("%s %.200v: got %.500q, want %s", tool, input, text, pattern)
	}
	return match[len(match)-1]
}

// collect repeats a call until its answers so far contain want, and returns them all.
func (a *agent) collect(tool string, input arguments, want string) (all string) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		text, _ := a.call(tool, input)
		if all += text + "\n"; !strings.Contains(all, want) {
			return fmt.Errorf("%s %v: got %.500q, want %q", tool, input, all, want)
		}
		return nil
	})
	return all
}

func (a *agent) path(name string) string { return filepath.Join(a.stand.Guest.Root, name) }

func (a *agent) put(name string, content []byte) {
	check(a.t, os.WriteFile(a.path(name), content, 0o644))
}

// awaitPID returns the number that a command has written to a file.
func (a *agent) awaitPID(name string) (pid int) {
	testenv.Eventually(a.t, func() (err error) {
		text, _ := os.ReadFile(a.path(name))
		pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
		return err
	})
	return pid
}

func (a *agent) awaitDeath(pid int) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		if syscall.Kill(pid, 0) == nil {
			return fmt.Errorf("process %d still runs", pid)
		}
		return nil
	})
}

func TestMCPToolsAreBoundedAndLeavingReleases(t *testing.T) {
	a := newAgent(t, "--pool p")
	if tools := must(a.ListTools(t.Context(), nil)).Tools; len(tools) != 9 || len(a.stand.Claims(t)) != 0 {
		t.Fatalf("got %d tools, and claims before any call: %v", len(tools), a.stand.Claims(t))
	}
	long := "a" + strings.Repeat("é", 20_000)
	for _, c := range []struct {
		tool   string
		input  arguments
		want   string
		failed bool
	}{
		{"write_file", arguments{"path": "d/long", "content": long}, "40001 bytes", false},
		{"write_file", arguments{"path": "d/binary", "content": "AP8=", "base64": true}, "2 bytes", false},
		{"list_files", arguments{"path": "d"}, "\"binary\" 2\n\"long\" 40001", false},
		{"read_file", arguments{"path": "d/long"}, "éé\n[there is more: read again with offset 32767]", false},
		{"read_file", arguments{"path": "d/long", "offset": 32767}, long[32767:], false},
		{"read_file", arguments{"path": "d/binary"}, base64.StdEncoding.EncodeToString([]byte{0, 255}), false},
		{"read_file", arguments{"path": "missing"}, "no such file", true},
		{"run_command", arguments{"command": `cat; printf '\377' >&2; exit 2`, "stdin": "in"}, "exit code 2\n\nstdout:\nin\n\nstderr:\n\uFFFD", false},
		{"run_command", arguments{"command": "head -c 9000000 /dev/zero | tr '\\0' x"}, "x\n[8967232 bytes left out]\nx", false},
		{"run_command", arguments{"command": "sleep 600", "timeout_seconds": 1}, "killed after 1s", false},
		{"run_command", arguments{"command": "true", "timeout_seconds": -1}, "from 1 to 3600", true},
		{"run_command", arguments{"command": "echo 'curl: (6) Could not resolve host: a.test'"}, "allow -n " + a.stand.Namespace + " a.test", false},
		{"start_process", arguments{"command": "true", "folder": "missing"}, "no such folder", true},
		{"read_process", arguments{"id": "missing"}, "no background process", true},
		{"read_process", arguments{"id": "run-1", "wait_seconds": -1}, "from 1 to 3600", true},
		{"stop_process", arguments{"id": "run-1"}, "list_processes has the ids", true},
		{"list_files", arguments{"path": "d/long"}, "not a", true},
	} {
		if text, result := a.call(c.tool, c.input); !strings.Contains(text, c.want) || result.IsError != c.failed || len(text) > 33<<10 {
			t.Errorf("%s %.80v: got %d bytes, %.200q", c.tool, c.input, len(text), text)
		}
	}

	go a.CallTool(t.Context(), &mcp.CallToolParams{Name: "run_command", Arguments: arguments{"command": "echo $$ >pid; sleep 3000", "timeout_seconds": 3600}}) //nolint:errcheck // It is abandoned.
	pid := a.awaitPID("pid")
	if err := errors.Join(a.input.Close(), a.server.Wait()); err != nil || len(a.stand.Claims(t)) != 0 {
		t.Errorf("after the client left: %v, and claims %v", err, a.stand.Claims(t))
	}
	a.awaitDeath(pid)
}

func TestMCPTakesLongScriptsAndAnyPathThatACommandWould(t *testing.T) {
	a := newAgent(t, "--pool p")
	script := "wc -c <<'EOF'\n" + strings.Repeat("$not 'expanded'\n", 10_000) + "EOF\ncat"
	a.expect("run_command", arguments{"command": script, "stdin": "input"}, `^exit code 0\s+stdout:\s+160000\ninput$`)
	id := a.expect("start_process", arguments{"command": script + "; sleep 1; echo $0 >name"}, `^started process (\w+)`)
	a.collect("read_process", arguments{"id": id}, "exit code 0")

	outside := t.TempDir()
	check(t, os.Symlink(outside, a.path("link")))
	for _, path := range []string{outside + "/x", "../sibling", a.path("a.txt"), "link/y"} {
		a.expect("write_file", arguments{"path": path, "content": "old " + path}, "^Wrote")
		a.expect("edit_file", arguments{"path": path, "old_text": "old ", "new_text": "new "}, "^Replaced")
		a.expect("read_file", arguments{"path": path}, "^new "+regexp.QuoteMeta(path)+"$")
		a.expect("run_command", arguments{"command": "cat " + path}, "stdout:\nnew "+regexp.QuoteMeta(path)+"$")
	}
	a.expect("list_files", arguments{"path": outside}, `^"x" \d+\n"y" \d+\n$`)
}

func TestMCPShowsImages(t *testing.T) {
	a := newAgent(t, "--pool p")
	// Noise makes the file longer than one page.
	noise := image.NewGray(image.Rect(0, 0, 300, 200))
	must(rand.NewChaCha8([32]byte{}).Read(noise.Pix))
	var file bytes.Buffer
	check(t, png.Encode(&file, noise))
	a.put("plot", file.Bytes())
	text, result := a.call("read_file", arguments{"path": "plot"})
	if shown, ok := result.Content[len(result.Content)-1].(*mcp.ImageContent); !ok || shown.MIMEType != "image/png" || !bytes.Equal(shown.Data, file.Bytes()) {
		t.Fatalf("got no image, but %.100q", text)
	}
	a.expect("read_file", arguments{"path": "plot", "base64": true}, `^\[base64\]\niVBOR.*again with offset 32768`)
	a.expect("read_file", arguments{"path": "plot", "offset": 32768}, `^\[base64\]\n`)

	a.put("half.png", file.Bytes()[:1000])
	a.expect("read_file", arguments{"path": "half.png"}, `^\[base64\]\niVBOR.*cannot be decoded`)
	a.put("notes.png", []byte("only text"))
	a.expect("read_file", arguments{"path": "notes.png"}, `^only text$`)
	check(t, os.Truncate(a.path("plot"), 33<<20))
	a.expect("read_file", arguments{"path": "plot"}, `over 32 MiB`)
}

func TestMCPEditsInParallelLoseNothing(t *testing.T) {
	a := newAgent(t, "--pool p")
	a.put("script", []byte("abcdefgh"))
	check(t, errors.Join(os.Chmod(a.path("script"), 0o750), os.Symlink("script", a.path("link"))))
	var edits sync.WaitGroup
	for _, letter := range strings.Split("abcdefgh", "") {
		edits.Go(func() {
			a.call("edit_file", arguments{"path": "link", "old_text": letter, "new_text": strings.ToUpper(letter)})
		})
	}
	edits.Wait()
	a.expect("edit_file", arguments{"path": "script", "old_text": "a", "new_text": "z"}, "not in the file")
	if got, mode := must(os.ReadFile(a.path("script"))), must(os.Stat(a.path("script"))).Mode(); string(got) != "ABCDEFGH" || mode != 0o750 {
		t.Errorf("the file has %q, and the mode %v", got, mode)
	}
	check(t, os.Truncate(a.path("script"), 9<<20))
	a.expect("edit_file", arguments{"path": "script", "old_text": "A", "new_text": "z"}, "up to 8 MiB")
}

const untilGo = "until [ -e go ]; do sleep 0.1; done"

func TestMCPHandsBackALongCommand(t *testing.T) {
	a := newAgent(t, "--pool p --max-wait 1s")
	a.collect("list_files", arguments{}, "[empty]")
	first, _ := a.call("run_command", arguments{"command": "echo ran >>runs; cat; " + untilGo + "; echo late; exit 3", "stdin": "early"})
	if !strings.HasPrefix(first, "still running, as process run-1.") {
		t.Fatalf("got %q", first)
	}
	a.expect("list_processes", nil, `^run-1, running: "echo ran`)
	a.put("go", nil)
	all := first + a.collect("read_process", arguments{"id": "run-1"}, "exit code 3")
	if runs := must(os.ReadFile(a.path("runs"))); strings.Count(all, "early") != 1 || strings.Count(all, "late") != 1 || string(runs) != "ran\n" {
		t.Errorf("want one run, and its output once: %q, %q", runs, all)
	}
	a.expect("read_process", arguments{"id": "run-1"}, "^exit code 3$")

	id := a.expect("run_command", arguments{"command": "sleep 600 & echo $! >child; wait"}, `as process (run-\d+)`)
	child := a.awaitPID("child")
	a.expect("stop_process", arguments{"id": id}, "^killed$")
	a.awaitDeath(child)

	id = a.expect("run_command", arguments{"command": "sleep 600", "timeout_seconds": 3}, `as process (run-\d+)`)
	a.collect("read_process", arguments{"id": id}, "exit code 124: killed after 3s")
}

func TestMCPReportsProgressAndCancellingKills(t *testing.T) {
	a := newAgent(t, "--pool p --max-wait 1h")
	params := &mcp.CallToolParams{Name: "run_command", Arguments: arguments{"command": `echo $$ >pid; printf 'step 1\rstep\a 2\n'; sleep 600`}}
	params.SetProgressToken("mine")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go a.CallTool(ctx, params) //nolint:errcheck // It is cancelled.
	var last float64
	testenv.Eventually(t, func() error {
		for len(a.progress) > 0 {
			note := <-a.progress
			if note.ProgressToken != "mine" || note.Progress <= last {
				t.Fatalf("after %v: %+v", last, note)
			}
			if last = note.Progress; strings.HasSuffix(note.Message, ": step 2") {
				return nil
			}
		}
		return errors.New("no notification has the latest line")
	})
	cancel()
	a.awaitDeath(a.awaitPID("pid"))
}

func TestMCPAnswersWhileTheSandboxIsStillStarting(t *testing.T) {
	a := newAgent(t, "--max-wait 1s --pool "+fakerouter.PoolStuck)
	testenv.Eventually(t, func() error {
		a.expect("run_command", arguments{"command": "touch ran"}, "still starting, so this call was not run")
		if claims := a.stand.Claims(t); len(claims) == 0 || len(claims[0].Status.Conditions) == 0 {
			return errors.New("there is no claim with a status yet")
		}
		return nil
	})
	claims := a.stand.Claims(t)
	check(t, a.stand.Settle(t.Context(), &claims[0], "p"))
	a.collect("list_files", arguments{}, "[empty]")
	if now := a.stand.Claims(t); len(now) != 1 || now[0].UID != claims[0].UID {
		t.Errorf("want the first claim alone, got %v", now)
	}

	failing := newAgent(t, "--max-wait 1s --pool "+fakerouter.PoolMissing)
	failing.collect("list_files", arguments{}, "no such pool")
}

func TestMCPManagesBackgroundProcesses(t *testing.T) {
	a := newAgent(t, "--pool p")
	a.expect("list_processes", nil, `^\[none\]$`)
	first, _ := a.call("start_process", arguments{"command": "echo early; " + untilGo + "; echo late >&2; trap 'echo bye; exit 5' TERM; echo $$ >pid; sleep 600 & wait"})
	id := strings.Fields(first)[2]
	a.expect("list_processes", nil, "^"+id+`, running: "echo early`)
	a.put("go", nil)
	a.awaitPID("pid")
	if all := first + a.collect("read_process", arguments{"id": id}, "stderr:\nlate"); strings.Count(all, "early") != 1 {
		t.Errorf("want the output once: %q", all)
	}
	a.expect("read_process", arguments{"id": id}, "^still running$")
	a.expect("stop_process", arguments{"id": id}, "^exit code 5\n\nstdout:\nbye\n$")
	a.expect("stop_process", arguments{"id": id}, "^exit code 5$")
	a.expect("list_processes", nil, "^"+id+", exit code 5")

	// This one ignores SIGTERM, and writes more than the guest keeps while nobody reads.
	id = a.expect("start_process", arguments{"command": "trap '' TERM; while [ -e go ]; do sleep 0.1; done; seq 500000; echo $$ >stubborn; sleep 600"}, `process (\w+)`)
	check(t, os.Remove(a.path("go")))
	stubborn := a.awaitPID("stubborn")
	a.expect("stop_process", arguments{"id": id}, `^exit code 137\n\n\[\d+ earlier bytes are no longer kept.*\n500000\n$`)
	a.awaitDeath(stubborn)
}
