package envd

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/backlog"
	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/envd/wire"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/guest/internal/variables"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

type processStream = connect.ServerStream[wire.ProcessResponse]

func (s *server) specOf(ctx context.Context, request *wire.StartRequest) (commands.Spec, error) {
	config := request.GetProcess()
	if config.GetCmd() == "" {
		return commands.Spec{}, failure(connect.CodeInvalidArgument, "process.cmd must name a program")
	}
	if err := guestwire.CheckVariables(config.GetEnvs()); err != nil {
		return commands.Spec{}, failure(connect.CodeInvalidArgument, "%v", err)
	}
	user, err := s.userOf(ctx)
	if err != nil {
		return commands.Spec{}, err
	}
	spec := commands.Spec{
		Args: append([]string{config.GetCmd()}, config.GetArgs()...), Env: variables.Environ(config.GetEnvs()), KeepPath: true,
		User: user.name, Tag: request.GetTag(), Stdin: request.Stdin == nil || request.GetStdin(), Caller: reply.Caller(headerOf(ctx)),
	}
	if config.GetCwd() != "" {
		spec.Dir = user.path(config.GetCwd())
	}
	if request.GetPty() != nil {
		spec.Terminal = new(sizeOf(request.GetPty()))
	}
	// As in E2B's envd, the call's deadline is also the command's timeout, even if the caller disconnects earlier.
	if deadline, ok := ctx.Deadline(); ok {
		spec.Timeout = min(max(time.Until(deadline), time.Millisecond), commands.LongestTimeout)
	}
	return spec, nil
}

func sizeOf(terminal *wire.Terminal) guestwire.Size {
	return commands.TerminalSize(terminal.GetSize().GetCols(), terminal.GetSize().GetRows())
}

func (s *server) start(ctx context.Context, request *wire.StartRequest, stream *processStream) error {
	spec, err := s.specOf(ctx, request)
	if err != nil {
		return err
	}
	command, output, err := s.commands.Detach(spec)
	if err != nil {
		return failure(connect.CodeResourceExhausted, "%v", err)
	}
	defer output.Close()
	if command.PID() != 0 {
		return follow(ctx, command, output, stream)
	}
	exit := command.Wait()
	if exit.Code == guestwire.CodeNotFound && spec.Args[0] == "/bin/bash" {
		exit.Error += "; E2B's SDKs run commands with bash, so add it to the template's image"
	}
	return failure(connect.CodeInvalidArgument, "%s", exit.Error)
}

func (s *server) attach(ctx context.Context, request *wire.ProcessRequest, stream *processStream) error {
	command, err := s.find(request.GetProcess())
	if err != nil {
		return err
	}
	output := command.Output.Follow()
	defer output.Close()
	return follow(ctx, command, output, stream)
}

// events sends one command's events.
type events struct {
	stream     *processStream
	inTerminal bool
}

func (e events) send(event *wire.ProcessEvent) error {
	return e.stream.Send(&wire.ProcessResponse{Event: event})
}

func (e events) sendOutput(kind guestwire.Kind, output []byte) error {
	data := &wire.ProcessEvent_Data{Output: &wire.ProcessEvent_Data_Stdout{Stdout: output}}
	if e.inTerminal {
		data.Output = &wire.ProcessEvent_Data_Pty{Pty: output}
	} else if kind == guestwire.KindStderr {
		data.Output = &wire.ProcessEvent_Data_Stderr{Stderr: output}
	}
	return e.send(&wire.ProcessEvent{Event: &wire.ProcessEvent_Data_{Data: data}})
}

// sendNote adds a message from the guest to stderr, because stderr is what E2B's SDKs show when a command fails.
func (e events) sendNote(note string) error {
	newline := "\n"
	if e.inTerminal {
		newline = "\r\n"
	}
	return e.sendOutput(guestwire.KindStderr, []byte(newline+"["+note+"]"+newline))
}

func (e events) sendEnd(exit guestwire.Exit) error {
	if exit.TimedOut {
		return failure(connect.CodeDeadlineExceeded, "the command was killed at its timeout")
	}
	end := &wire.ProcessEvent_End{
		ExitCode: int32(exit.Code), Exited: exit.Signal == 0, Status: fmt.Sprintf("exit status %d", exit.Code),
	}
	if exit.Signal != 0 {
		end.Status = "signal: " + syscall.Signal(exit.Signal).String()
	}
	if exit.Message != "" {
		end.Error = new(validText(exit.Message))
		_ = e.sendNote(exit.Message) // If this send fails, the next one fails too and returns the error.
	} else if exit.Code != 0 {
		end.Error = &end.Status
	}
	return e.send(&wire.ProcessEvent{Event: &wire.ProcessEvent_End_{End: end}})
}

// follow streams a command until it ends or the caller leaves.
func follow(ctx context.Context, command *commands.Process, output *backlog.Follower, stream *processStream) error {
	// Close the Follower as soon as ctx ends. A send can stay blocked past the call's deadline, and would otherwise
	// block the command's output.
	defer context.AfterFunc(ctx, output.Close)()
	ticker := time.NewTicker(keepaliveInterval(ctx))
	defer ticker.Stop()
	out := events{stream, command.HasTerminal()}
	err := out.send(&wire.ProcessEvent{Event: &wire.ProcessEvent_Start_{Start: &wire.ProcessEvent_Start{Pid: uint32(command.PID())}}})
	if err == nil && output.Dropped > 0 {
		err = out.sendNote(fmt.Sprintf("%d bytes of output were dropped while nobody was connected", output.Dropped))
	}
	for err == nil {
		switch piece, more := output.Next(); {
		case ctx.Err() != nil:
			err = ctx.Err()
		case piece.Bytes != nil:
			if err = out.sendOutput(piece.Kind, piece.Bytes); err == nil {
				output.Take(piece)
			}
		case more == nil:
			return out.sendEnd(command.Wait())
		default:
			select {
			case <-more:
			case <-ctx.Done():
			case <-ticker.C:
				err = out.send(&wire.ProcessEvent{Event: &wire.ProcessEvent_Keepalive{Keepalive: &wire.Empty{}}})
			}
		}
	}
	return err
}

func (s *server) listProcesses(context.Context, *wire.Empty) (*wire.ListResponse, error) {
	list := &wire.ListResponse{}
	for _, command := range s.commands.Running() {
		spec := command.Spec()
		if spec == nil {
			continue // It has just ended.
		}
		config := &wire.ProcessConfig{Cmd: validText(spec.Args[0]), Envs: map[string]string{}}
		for _, arg := range spec.Args[1:] {
			config.Args = append(config.Args, validText(arg))
		}
		for _, entry := range spec.Env {
			name, value, _ := strings.Cut(validText(entry), "=")
			config.Envs[name] = value
		}
		listed := &wire.ListResponse_Process{Config: config, Pid: uint32(command.PID())}
		if spec.Dir != "" {
			config.Cwd = new(validText(spec.Dir))
		}
		if spec.Tag != "" {
			listed.Tag = &spec.Tag
		}
		list.Processes = append(list.Processes, listed)
	}
	return list, nil
}
