package sandboxd

import (
	"context"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/sandboxd/wire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// maxCaptured bounds each stream of a command whose output is sent in one piece.
const maxCaptured = 16 << 20

// capture keeps the start of a stream and drops the rest.
type capture struct {
	limit int
	kept  []byte
	cut   bool
}

func newCapture(limit *uint64) (*capture, error) {
	if limit == nil {
		return &capture{limit: maxCaptured}, nil
	}
	if *limit == 0 || *limit > maxCaptured {
		return nil, failure(connect.CodeInvalidArgument, "a limit on output must be from 1 to %d bytes; Start streams any amount",
			maxCaptured)
	}
	return &capture{limit: int(*limit)}, nil
}

func (c *capture) Write(p []byte) (int, error) {
	room := min(len(p), c.limit-len(c.kept))
	c.kept, c.cut = append(c.kept, p[:room]...), c.cut || room < len(p)
	return len(p), nil
}

func (s rpc) execute(
	ctx context.Context, request *connect.Request[wire.ExecuteRequest],
) (*connect.Response[wire.ExecuteResponse], error) {
	result, err := s.run(ctx, &wire.ExecuteRequest{Config: request.Msg.GetConfig()}, request.Header())
	if err != nil {
		return nil, err
	}
	if result.StdoutTruncated || result.StderrTruncated {
		return nil, failure(connect.CodeResourceExhausted,
			"the command ran and exited with %d, but wrote over %d bytes to one stream; use Start, or send the output to a file", result.ExitCode, maxCaptured)
	}
	return connect.NewResponse(&wire.ExecuteResponse{ExitCode: result.ExitCode, Stdout: result.Stdout, Stderr: result.Stderr}), nil
}

func (s rpc) executeWithLimits(
	ctx context.Context, request *connect.Request[wire.ExecuteRequest],
) (*connect.Response[wire.ExecuteResponse], error) {
	result, err := s.run(ctx, request.Msg, request.Header())
	return connect.NewResponse(result), err
}

func (s rpc) run(ctx context.Context, request *wire.ExecuteRequest, header http.Header) (*wire.ExecuteResponse, error) {
	spec, err := s.specOf(request.GetConfig(), header)
	if err != nil {
		return nil, err
	}
	if limit := request.GetTimeLimit(); limit != nil {
		if spec.Timeout = min(limit.AsDuration(), commands.LongestTimeout); spec.Timeout <= 0 {
			return nil, failure(connect.CodeInvalidArgument, "time_limit must be above zero")
		}
	}
	stdout, err := newCapture(request.StdoutLimitBytes)
	if err != nil {
		return nil, err
	}
	stderr, err := newCapture(request.StderrLimitBytes)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	command, err := s.launch(ctx, spec, stdout, stderr)
	if err != nil {
		return nil, err
	}
	exit := command.Wait()
	_, _ = stderr.Write(explanation(exit))
	result := &wire.ExecuteResponse{
		ExitCode: int32(exit.Code), TerminationReason: wire.Termination_EXECUTE_TERMINATION_REASON_EXITED, ElapsedDuration: durationpb.New(time.Since(began)),
		Stdout: stdout.kept, StdoutTruncated: stdout.cut, Stderr: stderr.kept, StderrTruncated: stderr.cut,
	}
	if exit.TimedOut {
		result.ExitCode, result.TerminationReason = guestwire.CodeKilled, wire.Termination_EXECUTE_TERMINATION_REASON_TIME_LIMIT_EXCEEDED
	}
	return result, ctx.Err()
}
