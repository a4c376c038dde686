package upstream_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"
	"sigs.k8s.io/agent-sandbox/clients/go/sandbox"
	processv1 "sigs.k8s.io/agent-sandbox/packages/sandboxd/spec/process/v1"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestGoClientWithSandboxd(t *testing.T) {
	ns, _, spare := labtest.NewWarmStarter(t, labtest.UsersServers)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	client, err := sandbox.NewClient(ctx, sandbox.Options{
		Runtime: sandbox.RuntimeSandboxd, Connectivity: sandbox.ConnectivityRouterPortForward, RouterNamespace: string(labtest.Release), Quiet: true,
	})
	check(t, err)
	box, err := client.CreateSandbox(ctx, "python-sandbox-pool", string(ns))
	check(t, err)
	if health, err := box.Health(ctx); err != nil || health.Status != "ok" || box.SandboxName() != spare {
		t.Fatalf("got the sandbox %s, want the warm %s; its health is %+v, %v", box.SandboxName(), spare, health, err)
	}
	router := labtest.ForwardRouter(t)
	s := sandboxd{ctx, box, router, ns}
	t.Run("files", s.files)
	t.Run("processes", s.processes)
	t.Run("watch", s.watch)
	t.Run("limits", s.limits)
	t.Run("the user's servers", s.usersServers)
	check(t, box.Close(ctx))
}

type sandboxd struct {
	ctx    context.Context
	box    *sandbox.Sandbox
	router string
	ns     labtest.Namespace
}

func (s sandboxd) files(t *testing.T) {
	ctx, box := s.ctx, s.box
	refused := func(want int, err error) {
		t.Helper()
		if refusal, ok := errors.AsType[*sandbox.HTTPError](err); !ok || refusal.StatusCode != want {
			t.Errorf("got %v, want the status %d", err, want)
		}
	}
	const name = "a/100% a file"
	check(t, box.Mkdir(ctx, "a/b", true))
	check(t, box.Write(ctx, name, []byte("roan\x00"), sandbox.WithCreateOnly()))
	check(t, box.WriteReader(ctx, name, strings.NewReader("\xffbay"), sandbox.WithAppend()))
	refused(http.StatusPreconditionFailed, box.Write(ctx, name, nil, sandbox.WithCreateOnly()))
	check(t, box.Copy(ctx, name, "a/b/copy", false))
	refused(http.StatusConflict, box.Move(ctx, name, "a/b/copy", false))
	check(t, box.Move(ctx, name, "a/moved", false))
	if got, err := box.Read(ctx, "a/b/copy"); err != nil || string(got) != "roan\x00\xffbay" {
		t.Errorf("Read gave %q, %v", got, err)
	}
	if got, err := box.Stat(ctx, "a/moved"); err != nil || got.Size != 9 || got.Mode != "0644" || got.ModTime.IsZero() {
		t.Errorf("Stat gave %+v, %v", got, err)
	}

	var archive bytes.Buffer
	packer := tar.NewWriter(&archive)
	check(t, errors.Join(packer.AddFS(fstest.MapFS{"tool": {Data: []byte("#!/bin/sh\necho $WORD $PWD; echo oops >&2; exit 3"), Mode: 0o755}}), packer.Close()))
	check(t, box.Extract(ctx, "a/b", &archive))
	result, err := box.Run(ctx, "b/tool", sandbox.WithWorkingDir("a"), sandbox.WithEnv(map[string]string{"WORD": "in"}))
	if err != nil || *result != (sandbox.ExecutionResult{Stdout: "in /workspace/a\n", Stderr: "oops\n", ExitCode: 3}) {
		t.Errorf("Run gave %+v, %v", result, err)
	}
	entries, err := box.List(ctx, "a", sandbox.WithRecursive())
	check(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	if slices.Sort(names); !slices.Equal(names, []string{"b", "b/copy", "b/tool", "moved"}) {
		t.Errorf("List gave %v", names)
	}

	_, err = box.Run(ctx, "ln -s /etc a/out")
	check(t, err)
	_, err = box.Read(ctx, "a/out/passwd")
	refused(http.StatusForbidden, err)
	refused(http.StatusConflict, box.Delete(ctx, "a", false))
	check(t, box.Delete(ctx, "a", true))
	if exists, err := box.Exists(ctx, "a"); err != nil || exists {
		t.Errorf("Exists gave %v, %v", exists, err)
	}
}

// readUntil reads a process's output, and then its exit code, until that contains want.
func readUntil(t *testing.T, process *sandbox.ProcessHandle, want string) {
	t.Helper()
	for output := ""; !strings.Contains(output, want); {
		event, err := process.Recv()
		if err != nil {
			t.Fatalf("got %q and %v, want %q", output, err, want)
		}
		if output += string(event.Data); event.Type == sandbox.ProcessEventExit {
			output += fmt.Sprint("code ", event.ExitCode)
		}
	}
}

func (s sandboxd) processes(t *testing.T) {
	ctx := s.ctx
	start := func(command string, options ...sandbox.CallOption) *sandbox.ProcessHandle {
		process, err := s.box.Commands().Start(ctx, command, options...)
		check(t, err)
		t.Cleanup(func() { _ = process.Close() })
		return process
	}
	counter := start("read word; echo got $word; wc -c")
	check(t, counter.WriteStdin(ctx, []byte("this\n")))
	readUntil(t, counter, "got this\n")
	check(t, errors.Join(counter.WriteStdin(ctx, make([]byte, 3<<20)), counter.CloseStdin(ctx)))
	readUntil(t, counter, "3145728\ncode 0")
	if _, err := counter.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("after the exit: %v", err)
	}

	terminal := start("stty size; read line; stty size; exit 7", sandbox.WithPTY(100, 30))
	readUntil(t, terminal, "30 100")
	check(t, errors.Join(terminal.ResizeTTY(ctx, 120, 40), terminal.WriteStdin(ctx, []byte("\n"))))
	readUntil(t, terminal, "40 120\r\ncode 7")

	for signal, want := range map[sandbox.ProcessSignal]string{sandbox.SignalSIGTERM: "code 5", sandbox.SignalSIGKILL: "code 137"} {
		sleeper := start("trap 'exit 5' TERM; echo ready; sleep 600 & wait")
		readUntil(t, sleeper, "ready")
		check(t, sleeper.SendSignal(ctx, signal))
		readUntil(t, sleeper, want)
	}
}

func (s sandboxd) watch(t *testing.T) {
	ctx, cancel := context.WithTimeout(s.ctx, 2*time.Minute)
	defer cancel()
	check(t, s.box.Mkdir(ctx, "w/inner", true))
	events, err := s.box.WatchDir(ctx, "w", true)
	check(t, err)
	// Nothing says when a watch is in place, so a file is touched until that is seen.
	toucher, err := s.box.Commands().Start(ctx, "until [ -e seen ]; do touch w/inner/probe; sleep 0.2; done; echo x >w/inner/new; mv w/inner/new w/moved; rm -r w")
	check(t, err)
	defer toucher.Close()
	var seen []string
	for event := range events {
		if seen = append(seen, string(event.Type)+" "+event.Path); len(seen) == 1 {
			check(t, s.box.Write(ctx, "seen", nil))
		}
	}
	for _, want := range []string{"create w/inner/new", "write w/inner/new", "rename w/inner/new", "create w/moved", "remove w/moved"} {
		if !slices.Contains(seen, want) {
			t.Fatalf("%q lacks %q", seen, want)
		}
	}
	if ctx.Err() != nil || !strings.HasPrefix(seen[len(seen)-1], "error") {
		t.Errorf("removing the folder did not end the watch with an error: %q", seen)
	}
}

// limits uses the module's generated client, because no SDK has this call yet.
func (s sandboxd) limits(t *testing.T) {
	conn, err := grpc.NewClient(s.router, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(s.ctx, "x-sandbox-id", s.box.SandboxName(), "x-sandbox-namespace", string(s.ns), "x-sandbox-port", "9090")
	got, err := processv1.NewProcessServiceClient(conn).ExecuteWithLimits(ctx, &processv1.ExecuteWithLimitsRequest{
		Config:           &processv1.ProcessConfig{Command: []string{"sh", "-c", "echo 0123456789; echo oops >&2; sleep 600"}},
		StdoutLimitBytes: new(uint64(4)), TimeLimit: durationpb.New(5 * time.Second),
	})
	check(t, err)
	if string(got.Stdout) != "0123" || !got.StdoutTruncated || string(got.Stderr) != "oops\n" || got.StderrTruncated ||
		got.TerminationReason != processv1.ExecuteTerminationReason_EXECUTE_TERMINATION_REASON_TIME_LIMIT_EXCEEDED {
		t.Errorf("got %v", got)
	}
}

func (s sandboxd) usersServers(t *testing.T) {
	for _, port := range []string{"8080", "8888", "9090"} {
		req, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http://"+s.router+"/mine", nil)
		check(t, err)
		req.Header = http.Header{"X-Sandbox-Id": {s.box.SandboxName()}, "X-Sandbox-Namespace": {string(s.ns)}, "X-Sandbox-Port": {port}}
		resp, err := http.DefaultClient.Do(req)
		check(t, err)
		if page, err := io.ReadAll(resp.Body); errors.Join(err, resp.Body.Close()) != nil || string(page) != "mine\n" {
			t.Errorf("port %s gave %s, %q, %v", port, resp.Status, page, err)
		}
	}
}
