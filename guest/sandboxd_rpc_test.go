package guest_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/paddock-sandbox/paddock/guest/internal/sandboxd/wire"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
)

// These tests share the guest's messages. agent-sandbox's own clients, in test/upstream and test/clients, check those.

type rpcCaller struct {
	*guesttest.Guest
	t        *testing.T
	http     *http.Client
	protocol connect.ClientOption
}

func overBothProtocols(t *testing.T, test func(*testing.T, rpcCaller)) {
	t.Run("gRPC", func(t *testing.T) {
		h2c := &http.Transport{Protocols: new(http.Protocols)}
		h2c.Protocols.SetUnencryptedHTTP2(true)
		test(t, rpcCaller{guesttest.Start(t), t, &http.Client{Transport: h2c}, connect.WithGRPC()})
	})
	t.Run("gRPC-Web", func(t *testing.T) {
		test(t, rpcCaller{guesttest.Start(t), t, http.DefaultClient, connect.WithGRPCWeb()})
	})
}

func unary[Response, Request any](ctx context.Context, c rpcCaller, method string, request *Request) (*Response, error) {
	response, err := connect.NewClient[Request, Response](c.http, c.URL+"/process.v1.ProcessService/"+method, c.protocol).CallUnary(ctx, connect.NewRequest(request))
	if err != nil {
		return nil, err
	}
	return response.Msg, nil
}

func shell(script string) *wire.ProcessConfig {
	return &wire.ProcessConfig{Command: []string{"sh", "-c", script}}
}

type started struct {
	*connect.ServerStreamForClient[wire.StartResponse]
	pid int32
}

func (c rpcCaller) start(ctx context.Context, request *wire.StartRequest) started {
	client := connect.NewClient[wire.StartRequest, wire.StartResponse](c.http, c.URL+"/process.v1.ProcessService/Start", c.protocol)
	stream := must(client.CallServerStream(ctx, connect.NewRequest(request)))
	if !stream.Receive() || stream.Msg().GetInit() == nil {
		c.t.Fatalf("the first event is %v, %v", stream.Msg(), stream.Err())
	}
	return started{stream, stream.Msg().GetInit().GetProcessId()}
}

func (s started) rest(t *testing.T) (stdout, stderr string, code int32) {
	for s.Receive() {
		stdout, stderr, code = stdout+string(s.Msg().GetStdout()), stderr+string(s.Msg().GetStderr()), s.Msg().GetExit().GetExitCode()
	}
	check(t, s.Err())
	return stdout, stderr, code
}

func (c rpcCaller) write(ctx context.Context, pid int32, input string) error {
	request := &wire.WriteStdinRequest{ProcessId: pid, Payload: &wire.WriteStdinRequest_Input{Input: []byte(input)}}
	if input == "" {
		request.Payload = &wire.WriteStdinRequest_Eof{Eof: &wire.Empty{}}
	}
	_, err := unary[wire.Empty](ctx, c, "WriteStdin", request)
	return err
}

func expectCode(t *testing.T, err error, want connect.Code) {
	t.Helper()
	if connect.CodeOf(err) != want {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestSandboxdExecutes(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, c rpcCaller) {
		execute(t, c.Guest, "mkdir sub; touch file", 0)
		config := shell(`basename $PWD; printf "$X\377" >&2; exit 3`)
		config.Cwd, config.EnvVars = new("/sub"), map[string]string{"X": "y"}
		got := must(unary[wire.ExecuteResponse](t.Context(), c, "Execute", &wire.ExecuteRequest{Config: config}))
		if string(got.Stdout) != "sub\n" || string(got.Stderr) != "y\xff" || got.ExitCode != 3 {
			t.Errorf("got %v", got)
		}
		for config, want := range map[*wire.ProcessConfig]connect.Code{
			{}:                                  connect.CodeInvalidArgument,
			{Command: []string{"no-such"}}:      connect.CodeNotFound,
			{Command: []string{"./file"}}:       connect.CodePermissionDenied,
			shell("head -c 17000000 /dev/zero"): connect.CodeResourceExhausted,
			{Command: []string{"true"}, Cwd: new("..")}:     connect.CodePermissionDenied,
			{Command: []string{"true"}, Cwd: new("absent")}: connect.CodeNotFound,
			{Command: []string{"true"}, Cwd: new("file")}:   connect.CodeInvalidArgument,
		} {
			_, err := unary[wire.ExecuteResponse](t.Context(), c, "Execute", &wire.ExecuteRequest{Config: config})
			expectCode(t, err, want)
		}

		got = must(unary[wire.ExecuteResponse](t.Context(), c, "ExecuteWithLimits", &wire.ExecuteRequest{Config: shell("echo abcdef"), StdoutLimitBytes: new(uint64(3))}))
		if string(got.Stdout) != "abc" || !got.StdoutTruncated || got.StderrTruncated || got.TerminationReason != wire.Termination_EXECUTE_TERMINATION_REASON_EXITED {
			t.Errorf("got %v", got)
		}
		got = must(unary[wire.ExecuteResponse](t.Context(), c, "ExecuteWithLimits", &wire.ExecuteRequest{Config: shell("sleep 999"), TimeLimit: durationpb.New(time.Millisecond)}))
		if got.ExitCode != 137 || got.TerminationReason != wire.Termination_EXECUTE_TERMINATION_REASON_TIME_LIMIT_EXCEEDED {
			t.Errorf("got %v", got)
		}
	})
}

func TestSandboxdStreams(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, c rpcCaller) {
		ctx := t.Context()
		piped := c.start(ctx, &wire.StartRequest{Config: shell("echo first; cat; echo last >&2; exit 5")})
		_, err := unary[wire.Empty](ctx, c, "ResizeTTY", &wire.ResizeRequest{ProcessId: piped.pid, Cols: 1, Rows: 1})
		expectCode(t, err, connect.CodeFailedPrecondition)
		check(t, c.write(ctx, piped.pid, "typed"))
		check(t, c.write(ctx, piped.pid, ""))
		if stdout, stderr, code := piped.rest(t); stdout != "first\ntyped" || stderr != "last\n" || code != 5 {
			t.Errorf("got %q, %q, %d", stdout, stderr, code)
		}
		expectCode(t, c.write(ctx, piped.pid, "late"), connect.CodeNotFound)

		terminal := c.start(ctx, &wire.StartRequest{Config: shell("read x; stty size"), Pty: &wire.StartRequest_Terminal{Cols: 80, Rows: 24}})
		expectCode(t, c.write(ctx, terminal.pid, ""), connect.CodeFailedPrecondition)
		must(unary[wire.Empty](ctx, c, "ResizeTTY", &wire.ResizeRequest{ProcessId: terminal.pid, Cols: 120, Rows: 40}))
		check(t, c.write(ctx, terminal.pid, "\n"))
		if stdout, _, _ := terminal.rest(t); !strings.Contains(stdout, "40 120") {
			t.Errorf("got %q", stdout)
		}

		// A writer that gives up on a command which does not read must not hold up the calls after it.
		deaf := c.start(ctx, &wire.StartRequest{Config: shell("exec sleep 999")})
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		expectCode(t, c.write(brief, deaf.pid, strings.Repeat("x", 2<<20)), connect.CodeDeadlineExceeded)
		check(t, c.write(ctx, deaf.pid, ""))
		must(unary[wire.Empty](ctx, c, "SendSignal", &wire.SendSignalRequest{ProcessId: deaf.pid, Signal: wire.Signal_SIGNAL_SIGTERM}))
		if _, _, code := deaf.rest(t); code != 143 {
			t.Errorf("got %d", code)
		}

		leaving, leave := context.WithCancel(ctx)
		abandoned := c.start(leaving, &wire.StartRequest{Config: shell("exec sleep 999")})
		leave()
		_ = abandoned.Close()
		awaitGone(t, int(abandoned.pid))
	})
}

func TestSandboxdWatches(t *testing.T) {
	needLinux(t)
	overBothProtocols(t, func(t *testing.T, c rpcCaller) {
		execute(t, c.Guest, "mkdir -p top/old", 0)
		client := connect.NewClient[wire.WatchRequest, wire.FileEvent](c.http, c.URL+"/watcher.v1.FileWatcherService/WatchDir", c.protocol)
		stream := must(client.CallServerStream(t.Context(), connect.NewRequest(&wire.WatchRequest{Path: "top", Recursive: true})))
		defer stream.Close()
		stream.ResponseHeader() // This waits until the watch is in place.
		await := func(want string) {
			t.Helper()
			for stream.Receive() {
				event := stream.Msg()
				if strings.Contains(event.Path, ".upload-") || strings.Contains(event.Path, "unseen") {
					t.Errorf("got %v", event)
				}
				if strings.TrimPrefix(event.Type.String(), "FILE_EVENT_TYPE_")+" "+event.Path == want {
					return
				}
			}
			t.Fatalf("the watch ended before %q: %v", want, stream.Err())
		}
		upload(c.Guest, "top/uploaded", strings.NewReader("x"))
		await("CREATE top/uploaded")
		for _, step := range [][2]string{
			{"echo x >top/old/f", "WRITE top/old/f"},
			{"mkdir -p top/new/deep; touch top/new/deep/quick", "CREATE top/new/deep/quick"},
			{"chmod 600 top/new/deep/quick", "CHMOD top/new/deep/quick"},
			{"mv top/new top/renamed", "CREATE top/renamed/deep/quick"},
			{"echo x >>top/renamed/deep/quick", "WRITE top/renamed/deep/quick"},
			{"mv top/renamed away", "RENAME top/renamed"},
			{"touch away/deep/unseen; rm top/old/f", "REMOVE top/old/f"},
			{"rm -r top", "ERROR top"},
		} {
			execute(t, c.Guest, step[0], 0)
			await(step[1])
		}
		if stream.Receive() || stream.Err() != nil {
			t.Errorf("after the folder went: %v, %v", stream.Msg(), stream.Err())
		}
	})
}
