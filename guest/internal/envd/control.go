package envd

import (
	"context"
	"syscall"
	"time"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/envd/wire"
)

// dyingTime is the longest that a call waits for a command that it has killed.
const dyingTime = 2 * time.Second

func (s *server) find(selector *wire.Selector) (*commands.Process, error) {
	switch chosen := selector.GetSelector().(type) {
	case *wire.Selector_Pid:
		if command := s.commands.ByPID(int(chosen.Pid)); command != nil {
			return command, nil
		}
		return nil, failure(connect.CodeNotFound, "no running command has the process id %d", chosen.Pid)
	case *wire.Selector_Tag:
		if command := s.commands.ByTag(chosen.Tag); command != nil {
			return command, nil
		}
		return nil, failure(connect.CodeNotFound, "no running command has the tag %.200q", chosen.Tag)
	default:
		return nil, failure(connect.CodeInvalidArgument, "name a process by its pid or its tag")
	}
}

// control acts on a running command.
func (s *server) control(selector *wire.Selector, act func(*commands.Process) error) (*wire.Empty, error) {
	command, err := s.find(selector)
	if err == nil {
		err = act(command)
	}
	if commands.Unsupported(err) {
		err = connect.NewError(connect.CodeFailedPrecondition, err)
	}
	return &wire.Empty{}, err
}

func write(ctx context.Context, command *commands.Process, input *wire.Input) error {
	switch input := input.GetInput().(type) {
	case *wire.Input_Stdin:
		if command.HasTerminal() {
			return failure(connect.CodeFailedPrecondition, "the process runs in a terminal; send its input to the pty")
		}
		return command.Write(ctx, input.Stdin)
	case *wire.Input_Pty:
		if !command.HasTerminal() {
			return commands.ErrNoTerminal
		}
		return command.Write(ctx, input.Pty)
	default:
		return failure(connect.CodeInvalidArgument, "the input must be for stdin or for the pty")
	}
}

func (s *server) sendInput(ctx context.Context, request *wire.SendInputRequest) (*wire.Empty, error) {
	return s.control(request.GetProcess(), func(command *commands.Process) error { return write(ctx, command, request.GetInput()) })
}

func (s *server) streamInput(ctx context.Context, stream *connect.ClientStream[wire.StreamInputRequest]) (*wire.Empty, error) {
	if !stream.Receive() {
		return &wire.Empty{}, stream.Err()
	}
	return s.control(stream.Msg().GetStart().GetProcess(), func(command *commands.Process) error {
		for stream.Receive() {
			if stream.Msg().GetKeepalive() != nil {
				continue
			}
			if err := write(ctx, command, stream.Msg().GetData().GetInput()); err != nil {
				return err
			}
		}
		return stream.Err()
	})
}

func (s *server) closeStdin(ctx context.Context, request *wire.ProcessRequest) (*wire.Empty, error) {
	return s.control(request.GetProcess(), func(command *commands.Process) error { return command.CloseStdin(ctx) })
}

func (s *server) sendSignal(_ context.Context, request *wire.SendSignalRequest) (*wire.Empty, error) {
	return s.control(request.GetProcess(), func(command *commands.Process) error {
		switch request.GetSignal() {
		case wire.Signal_SIGNAL_SIGTERM:
			command.Signal(syscall.SIGTERM)
		case wire.Signal_SIGNAL_SIGKILL:
			// Wait for the command to end, so that the caller's next command does not find it still running.
			command.Signal(syscall.SIGKILL)
			select {
			case <-command.Done():
			case <-time.After(dyingTime):
			}
		default:
			return failure(connect.CodeInvalidArgument, "the signal must be SIGNAL_SIGKILL or SIGNAL_SIGTERM")
		}
		return nil
	})
}

func (s *server) resize(_ context.Context, request *wire.UpdateRequest) (*wire.Empty, error) {
	return s.control(request.GetProcess(), func(command *commands.Process) error {
		if request.GetPty() == nil {
			return nil
		}
		return command.Resize(sizeOf(request.GetPty()))
	})
}
