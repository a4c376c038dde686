package sandboxd

import (
	"context"
	"io"
	"net/http"
	"sync"
	"syscall"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/guest/internal/sandboxd/wire"
	"github.com/paddock-sandbox/paddock/guest/internal/variables"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func (s rpc) specOf(config *wire.ProcessConfig, header http.Header) (commands.Spec, error) {
	spec := commands.Spec{Args: config.GetCommand(), Env: variables.Environ(config.GetEnvVars()), Caller: reply.Caller(header)}
	if len(spec.Args) == 0 {
		return spec, failure(connect.CodeInvalidArgument, "config.command must name a program")
	}
	var err error
	if config.GetCwd() != "" {
		spec.Dir, err = s.folder(config.GetCwd())
	}
	return spec, err
}

// launch starts a command. If the command cannot start, launch returns an error, because sandboxd reports that as a
// gRPC status and not as an exit code.
func (s rpc) launch(ctx context.Context, spec commands.Spec, stdout, stderr io.Writer) (*commands.Process, error) {
	slot, err := s.commands.Reserve()
	if err != nil {
		return nil, failure(connect.CodeResourceExhausted, "%v", err)
	}
	command := slot.Start(ctx, spec, stdout, stderr)
	go func() {
		defer slot.Release()
		command.Wait()
	}()
	switch {
	case command.PID() != 0:
		return command, nil
	case command.Wait().Code == guestwire.CodeNotFound:
		return nil, failure(connect.CodeNotFound, "%s", command.Wait().Error)
	default:
		return nil, failure(connect.CodePermissionDenied, "%s", command.Wait().Error)
	}
}

// explanation returns the text to add to stderr when the guest has killed a command. sandboxd's API has no field for
// the cause.
func explanation(exit guestwire.Exit) []byte {
	if exit.Message == "" {
		return nil
	}
	return []byte("\n[" + exit.Message + "]\n")
}

// events lets a command's two streams share one response.
type events struct {
	mu     sync.Mutex
	stream *connect.ServerStream[wire.StartResponse]
}

type eventWriter struct {
	*events
	stderr bool
}

func (w eventWriter) Write(p []byte) (int, error) {
	event := &wire.StartResponse{Event: &wire.StartResponse_Stdout{Stdout: p}}
	if w.stderr {
		event.Event = &wire.StartResponse_Stderr{Stderr: p}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(p), w.stream.Send(event)
}

func (s rpc) start(
	ctx context.Context, request *connect.Request[wire.StartRequest], stream *connect.ServerStream[wire.StartResponse],
) error {
	spec, err := s.specOf(request.Msg.GetConfig(), request.Header())
	if err != nil {
		return err
	}
	spec.Stdin = true
	if terminal := request.Msg.GetPty(); terminal != nil {
		spec.Terminal = new(commands.TerminalSize(terminal.GetCols(), terminal.GetRows()))
	}
	out := &events{stream: stream}
	stdout, stderr := eventWriter{out, false}, eventWriter{out, true}
	out.mu.Lock() // The PID must go out before any output.
	command, err := s.launch(ctx, spec, stdout, stderr)
	if err != nil {
		return err
	}
	// If the caller has left, ctx ends the command.
	_ = stream.Send(&wire.StartResponse{
		Event: &wire.StartResponse_Init{Init: &wire.StartResponse_Started{ProcessId: int32(command.PID())}},
	})
	out.mu.Unlock()

	exit := command.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if note := explanation(exit); note != nil {
		_, _ = stderr.Write(note) // If this write fails, the next send fails too and returns the error.
	}
	return stream.Send(&wire.StartResponse{
		Event: &wire.StartResponse_Exit{Exit: &wire.StartResponse_Ended{ExitCode: int32(exit.Code)}},
	})
}

// control acts on a running command.
func (s rpc) control(pid int32, act func(*commands.Process) error) (*wire.Empty, error) {
	command := s.commands.ByPID(int(pid))
	if command == nil {
		return nil, failure(connect.CodeNotFound, "no running command has the process id %d", pid)
	}
	err := act(command)
	if commands.Unsupported(err) {
		err = connect.NewError(connect.CodeFailedPrecondition, err)
	}
	return &wire.Empty{}, err
}

func (s rpc) writeStdin(ctx context.Context, request *wire.WriteStdinRequest) (*wire.Empty, error) {
	return s.control(request.GetProcessId(), func(command *commands.Process) error {
		if request.GetEof() != nil {
			return command.CloseStdin(ctx)
		}
		return command.Write(ctx, request.GetInput())
	})
}

func (s rpc) sendSignal(_ context.Context, request *wire.SendSignalRequest) (*wire.Empty, error) {
	return s.control(request.GetProcessId(), func(command *commands.Process) error {
		number := int32(request.GetSignal())
		if number == 0 || wire.Signal_name[number] == "" {
			return failure(connect.CodeInvalidArgument, "the signal must be SIGINT, SIGKILL or SIGTERM")
		}
		command.Signal(syscall.Signal(number))
		return nil
	})
}

func (s rpc) resize(_ context.Context, request *wire.ResizeRequest) (*wire.Empty, error) {
	return s.control(request.GetProcessId(), func(command *commands.Process) error {
		return command.Resize(commands.TerminalSize(request.GetCols(), request.GetRows()))
	})
}
