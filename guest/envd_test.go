package guest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/paddock-sandbox/paddock/guest/internal/envd/wire"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// These tests write their requests as the JSON that E2B's SDKs send. They read the answers with the guest's own
// messages, which those SDKs check in an end-to-end suite.

type envdCaller struct {
	*guesttest.Guest
	t    *testing.T
	user string
}

func startEnvd(t *testing.T, args ...string) envdCaller {
	return envdCaller{Guest: guesttest.Start(t, args...), t: t}
}

// rawJSON sends a request's text as it is.
type rawJSON struct{}

func (rawJSON) Name() string                        { return "json" }
func (rawJSON) Marshal(request any) ([]byte, error) { return []byte(*request.(*string)), nil }
func (rawJSON) Unmarshal(text []byte, into any) error {
	return protojson.Unmarshal(text, into.(proto.Message))
}

func envdClient[Response any](c envdCaller, method string) *connect.Client[string, Response] {
	return connect.NewClient[string, Response](http.DefaultClient, c.URL+"/"+method, connect.WithCodec(rawJSON{}))
}

func (c envdCaller) request(text string) *connect.Request[string] {
	request := connect.NewRequest(&text)
	request.Header().Set(guestwire.HeaderUser, c.user)
	request.Header().Set("Keepalive-Ping-Interval", "1")
	return request
}

func envdCall[Response any](c envdCaller, method, request string) (*Response, error) {
	response, err := envdClient[Response](c, method).CallUnary(c.t.Context(), c.request(request))
	if err != nil {
		return nil, err
	}
	return response.Msg, nil
}

// envdProcess is one stream of a command's events.
type envdProcess struct {
	*connect.ServerStreamForClient[wire.ProcessResponse]
	pid int
}

func (c envdCaller) open(ctx context.Context, method, request string) envdProcess {
	stream := must(envdClient[wire.ProcessResponse](c, "process.Process/"+method).CallServerStream(ctx, c.request(request)))
	stream.Receive()
	return envdProcess{stream, int(stream.Msg().GetEvent().GetStart().GetPid())}
}

// script is a request to run a script. The fields in more are added to it.
func script(text, more string) string {
	return fmt.Sprintf(`{"process": {"cmd": "sh", "args": ["-c", %s]}%s}`, must(json.Marshal(text)), more)
}

// control calls a method on a command. The fields in more are added to the request.
func (c envdCaller) control(method string, pid int, more string) error {
	_, err := envdCall[wire.Empty](c, "process.Process/"+method, fmt.Sprintf(`{"process": {"pid": %d}%s}`, pid, more))
	return err
}

type envdResult struct {
	stdout, stderr, pty string
	end                 *wire.ProcessEvent_End
	err                 error
}

func (p envdProcess) wait() (r envdResult) {
	var stdout strings.Builder
	for p.Receive() {
		data := p.Msg().GetEvent().GetData()
		stdout.Write(data.GetStdout())
		r.stderr, r.pty, r.end = r.stderr+string(data.GetStderr()), r.pty+string(data.GetPty()), p.Msg().GetEvent().GetEnd()
	}
	r.stdout, r.err = stdout.String(), p.Err()
	return r
}

func (c envdCaller) run(request string) envdResult {
	return c.open(c.t.Context(), "Start", request).wait()
}

func expectRefusal(t *testing.T, err error, code connect.Code, words string) {
	t.Helper()
	if err == nil || connect.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %v with %q", err, code, words)
	}
}

func TestEnvdRunsCommands(t *testing.T) {
	c := startEnvd(t)
	check(t, os.Mkdir(filepath.Join(c.Root, "sub"), 0o755))
	got := c.run(`{"process": {"cmd": "sh", "args": ["-c", "cat; echo $A $PWD; echo oops >&2; exit 3"], "envs": {"A": "1"}, "cwd": "sub"}, "stdin": false}`)
	if got.stdout != "1 "+c.Root+"/sub\n" || got.stderr != "oops\n" || got.end.GetExitCode() != 3 || got.end.GetError() != "exit status 3" {
		t.Errorf("got %+v", got)
	}
	for request, words := range map[string]string{
		`{}`:                              "must name a program",
		`{"process": {"cmd": "no-such"}}`: "command not found",
		`{"process": {"cmd": "true", "cwd": "/no/such"}}`:    "no such folder",
		`{"process": {"cmd": "true", "envs": {"A=B": "1"}}}`: "equals sign",
	} {
		expectRefusal(t, c.run(request).err, connect.CodeInvalidArgument, words)
	}
	c.user = "user"
	if err := c.run(script("true", "")).err; err != nil {
		t.Errorf("as E2B's default user: %v", err)
	}
	c.user = "no-such-user"
	expectRefusal(t, c.run(script("true", "")).err, connect.CodeInvalidArgument, `no user "no-such-user"`)
	_, err := envdCall[wire.Empty](c, "process.Process/Later", "{}")
	expectRefusal(t, err, connect.CodeUnknown, "501")
}

func TestEnvdListsFindsAndKillsCommands(t *testing.T) {
	c := startEnvd(t)
	first := c.open(t.Context(), "Start", script("sleep 999 & echo $! >child; wait", `, "tag": "server"`))
	child := awaitPID(t, c.Guest, "child")
	listed := must(envdCall[wire.ListResponse](c, "process.Process/List", "{}")).GetProcesses()
	if len(listed) != 1 || int(listed[0].GetPid()) != first.pid || listed[0].GetTag() != "server" || listed[0].GetConfig().GetCmd() != "sh" {
		t.Errorf("listed %v", listed)
	}
	second := c.open(t.Context(), "Connect", `{"process": {"tag": "server"}}`)
	if second.pid != first.pid || !second.Receive() || second.Msg().GetEvent().GetKeepalive() == nil {
		t.Errorf("the tag led to %d and %v", second.pid, second.Msg())
	}
	expectRefusal(t, c.control("SendSignal", first.pid, ""), connect.CodeInvalidArgument, "SIGKILL")
	check(t, c.control("SendSignal", first.pid, `, "signal": "SIGNAL_SIGKILL"`))
	expectRefusal(t, c.control("SendSignal", first.pid, `, "signal": "SIGNAL_SIGKILL"`), connect.CodeNotFound, "no running command")
	for _, stream := range []envdProcess{first, second} {
		if got := stream.wait(); got.end.GetExitCode() != 137 || got.end.GetExited() {
			t.Errorf("got %+v", got)
		}
	}
	awaitGone(t, child)
	expectRefusal(t, c.open(t.Context(), "Connect", `{"process": {"tag": "server"}}`).Err(), connect.CodeNotFound, "tag")
}

func TestEnvdKillsACommandAtItsCallsDeadline(t *testing.T) {
	c := startEnvd(t)
	request := c.request(script("sleep 999", ""))
	request.Header().Set("Connect-Timeout-Ms", "300")
	// The client's own clock is left out, so that the answer is the guest's.
	stream := must(envdClient[wire.ProcessResponse](c, "process.Process/Start").CallServerStream(t.Context(), request))
	expectRefusal(t, envdProcess{ServerStreamForClient: stream}.wait().err, connect.CodeDeadlineExceeded, "")
	eventually(t, "the history shows the timeout", func() bool {
		exit := getJSON[[]guestwire.Record](t, c.URL+guestwire.HistoryPath)[0].Exit
		return exit != nil && exit.TimedOut
	})
}

func TestEnvdTakesInput(t *testing.T) {
	c := startEnvd(t)
	cat := c.open(t.Context(), "Start", script("cat", ""))
	check(t, c.control("SendInput", cat.pid, `, "input": {"stdin": "YQ=="}`))
	expectRefusal(t, c.control("SendInput", cat.pid, `, "input": {"pty": "YQ=="}`), connect.CodeFailedPrecondition, "no terminal")
	input := envdClient[wire.Empty](c, "process.Process/StreamInput").CallClientStream(t.Context())
	for _, message := range []string{fmt.Sprintf(`{"start": {"process": {"pid": %d}}}`, cat.pid), `{"keepalive": {}}`, `{"data": {"input": {"stdin": "Yg=="}}}`} {
		check(t, input.Send(&message))
	}
	must(input.CloseAndReceive())
	check(t, c.control("CloseStdin", cat.pid, ""))
	if got := cat.wait(); got.stdout != "ab" || got.end == nil || got.end.Error != nil {
		t.Errorf("got %+v", got)
	}

	deaf := c.open(t.Context(), "Start", script("sleep 999", `, "stdin": false`))
	expectRefusal(t, c.control("SendInput", deaf.pid, `, "input": {"stdin": "YQ=="}`), connect.CodeFailedPrecondition, "takes no input")

	terminal := c.open(t.Context(), "Start", script("read line; stty size", `, "pty": {"size": {"cols": 80, "rows": 24}}`))
	check(t, c.control("Update", terminal.pid, `, "pty": {"size": {"cols": 100, "rows": 30}}`))
	check(t, c.control("SendInput", terminal.pid, `, "input": {"pty": "Cg=="}`))
	if got := terminal.wait(); !strings.Contains(got.pty, "30 100") || got.stdout != "" {
		t.Errorf("got %+v", got)
	}
}

func TestEnvdCommandWaitsForItsReaderAndOutlivesIt(t *testing.T) {
	c := startEnvd(t)
	const flood = "head -c 40000000 /dev/zero; echo $$ >flooded"
	slow := c.open(t.Context(), "Start", script(flood, ""))
	time.Sleep(300 * time.Millisecond) // The writer gets as far ahead as it may.
	if got := slow.wait(); len(got.stdout) != 40_000_000 || got.stderr != "" {
		t.Errorf("a slow reader got %d bytes and %q", len(got.stdout), got.stderr)
	}

	stalled := c.open(t.Context(), "Start", script("yes", ""))
	time.Sleep(300 * time.Millisecond)
	check(t, c.control("SendSignal", stalled.pid, `, "signal": "SIGNAL_SIGKILL"`))
	if listed := must(envdCall[wire.ListResponse](c, "process.Process/List", "{}")).GetProcesses(); len(listed) > 0 {
		t.Errorf("a reader that has stalled keeps a killed command listed: %v", listed)
	}

	check(t, os.Remove(filepath.Join(c.Root, "flooded")))
	ctx, leave := context.WithCancel(t.Context())
	left := c.open(ctx, "Start", script("echo seen; read line; "+flood+"; echo missed; read line", ""))
	left.Receive()
	leave()
	check(t, c.control("SendInput", left.pid, `, "input": {"stdin": "Cg=="}`))
	awaitPID(t, c.Guest, "flooded")
	back := c.open(t.Context(), "Connect", fmt.Sprintf(`{"process": {"pid": %d}}`, left.pid))
	check(t, c.control("SendInput", left.pid, `, "input": {"stdin": "Cg=="}`))
	got := back.wait()
	if !strings.HasSuffix(got.stdout, "\x00missed\n") || strings.Contains(got.stdout, "seen") || !strings.Contains(got.stderr, "bytes of output were dropped") {
		t.Errorf("the next reader got %d bytes, %q and %v", len(got.stdout), got.stderr, got.err)
	}
}

func TestEnvdLoginShellKeepsThePath(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("not run: it needs bash")
	}
	c := startEnvd(t)
	const own = "/it's $own/bin:/usr/bin:/bin"
	for profile, want := range map[string]string{
		"PATH=/usr/local/bin:/usr/bin:/games":    own + ":/usr/local/bin:/usr/bin:/games",
		"PATH=/nvm/bin:/cargo/bin:/bin:/usr/bin": "/nvm/bin:/cargo/bin:" + own + ":/bin:/usr/bin",
		"PATH=/front:$OWN:/back":                 "/front:" + own + ":/back",
	} {
		check(t, os.WriteFile(filepath.Join(c.Root, ".bash_profile"), []byte("set -u; "+profile), 0o644))
		envs := must(json.Marshal(map[string]string{"PATH": own, "OWN": own, "HOME": c.Root}))
		const show = `echo \"<$PATH>\"; /usr/bin/env | /usr/bin/grep -c ^PADDOCK_AFTER`
		got := c.run(fmt.Sprintf(`{"process": {"cmd": %q, "args": ["-l", "-c", "%s"], "envs": %s}}`, bash, show, envs))
		if got.stdout != "<"+want+">\n0\n" {
			t.Errorf("after %s, a command got %+v", profile, got)
		}
		terminal := c.open(t.Context(), "Start", fmt.Sprintf(`{"process": {"cmd": %q, "args": ["-i", "-l"], "envs": %s}, "pty": {}}`, bash, envs))
		check(t, c.control("SendInput", terminal.pid, fmt.Sprintf(`, "input": {"pty": %s}`, must(json.Marshal([]byte("echo \"<$PATH>\"\nexit\n"))))))
		if got := terminal.wait(); !strings.Contains(got.pty, "<"+want+">") || strings.Contains(got.pty, "unbound") {
			t.Errorf("after %s, a terminal got %+v", profile, got)
		}
	}
}

func TestEnvdSaysThatACommandRanOutOfMemory(t *testing.T) {
	c := startEnvd(t, "--memory-limit", fmt.Sprint(64*mib))
	execute(t, c.Guest, "mkfifo fifo; sleep 999 <>fifo &", 0)
	got := c.run(script("dd if=/dev/zero of=fifo bs=96M count=1", ""))
	if got.end.GetExitCode() != 137 || !strings.Contains(got.stderr, "out of memory") || !strings.Contains(got.end.GetError(), "out of memory") {
		t.Errorf("got %+v", got)
	}
}
