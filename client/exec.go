package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"

	"github.com/paddock-sandbox/paddock/internal/runtime/tracing"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Command is a program to run in a sandbox.
type Command struct {
	// Args is the program and its arguments. No shell is involved.
	Args []string
	// Env holds NAME=value entries to lay over the container's environment.
	Env []string
	// Dir is absolute or relative to the work folder, which is the default.
	Dir string
	// User, if set, is the name or number of the user to run it as. That takes a sandbox that runs as root.
	User string
	// Timeout is how long the command may run before its process group is
	// killed. Zero means no limit.
	Timeout time.Duration
	// Stdin, if set, is the command's input. A Read may still be in progress
	// when Exec returns.
	Stdin io.Reader
	// Stdout and Stderr get output as it is written, one call at a time. Nil discards it.
	Stdout, Stderr io.Writer
	// Terminal, if set, runs the command in one. All its output then goes to Stdout.
	Terminal *Terminal
	// Progress, if set, is called when the command has to wait for the sandbox, and whenever the reason changes.
	Progress func(ClaimStatus)
}

// Terminal is a pseudo-terminal in the sandbox.
type Terminal struct {
	// Size is 24 by 80 unless set.
	Size TerminalSize
	// Resize, if set, brings later sizes.
	Resize <-chan TerminalSize
}

// TerminalSize counts characters.
type TerminalSize struct{ Rows, Columns uint16 }

// Result says how a command ended.
type Result struct {
	// ExitCode follows the shell: 128+N after signal N, and 124 after Timeout.
	ExitCode int
	// Signal is the number of the Linux signal that ended the command, or zero.
	Signal   int
	TimedOut bool
	// Reason is ReasonOutOfMemory or ReasonOutOfDisk if the command, or a process that it started, was killed
	// to keep the sandbox within a limit. Message then says so in plain words, with the limit and the fix.
	Reason, Message string
}

// Values of Result.Reason. A later release may add more.
const (
	ReasonOutOfMemory = guestwire.ReasonOutOfMemory
	ReasonOutOfDisk   = guestwire.ReasonOutOfDisk
)

// Exec runs cmd, at most once, and returns when it exits. An exit code other
// than zero is not an error. Background children keep running, but their later
// output is dropped. If ctx ends, or a reader or writer fails, the command's
// process group is killed. It waits up to three minutes for a sandbox that is restarting.
func (s *Sandbox) Exec(ctx context.Context, cmd Command) (Result, error) {
	ctx, span := tracing.Start(s.traced(ctx), "exec")
	result, err := s.exec(ctx, cmd)
	if err == nil {
		span.SetAttributes(attribute.Int("process.exit.code", result.ExitCode))
	}
	tracing.End(span, err)
	return result, err
}

func (s *Sandbox) exec(ctx context.Context, cmd Command) (Result, error) {
	start, err := encodeStart(cmd)
	if err != nil {
		return Result{}, err
	}
	route := guestwire.ExecPath
	if cmd.Terminal != nil {
		route = guestwire.TerminalPath
	}
	// Nothing runs until the start frame is sent, and that is never retried.
	var conn *guestwire.Conn
	err = s.acrossRestart(ctx, cmd.Progress, func() (repeatable bool, err error) {
		conn, err = s.dial(ctx, cmd.routeFor(route), nil)
		return true, err
	})
	if err != nil {
		return Result{}, err
	}
	defer conn.Close()

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	if err := conn.Send(ctx, guestwire.KindStart, start); err != nil {
		return Result{}, interrupted(ctx, err)
	}
	window := make(chan struct{}, guestwire.StdinWindow)
	if cmd.Stdin != nil {
		go func() {
			if err := sendInput(ctx, conn, cmd.Stdin, window); err != nil {
				abort(fmt.Errorf("read the command's input: %w", err))
			}
		}()
	}
	if cmd.Terminal != nil {
		go sendSizes(ctx, conn, cmd.Terminal.Resize)
	}
	return receiveOutput(ctx, conn, cmd, window, new(progress))
}

// routeFor keeps a command that names a user from a guest that would ignore the name.
func (c Command) routeFor(route string) string {
	if c.User != "" {
		return route + guestwire.AsUserSuffix
	}
	return route
}

func encodeStart(cmd Command) ([]byte, error) {
	if len(cmd.Args) == 0 {
		return nil, errors.New("Command.Args must name a program")
	}
	if cmd.Timeout < 0 {
		return nil, errors.New("Command.Timeout must not be negative")
	}
	for _, text := range slices.Concat(cmd.Args, cmd.Env, []string{cmd.Dir}) {
		if !utf8.ValidString(text) { // JSON would change it silently.
			return nil, fmt.Errorf("%.40q is not UTF-8; pass binary data as input or in a file", text)
		}
	}
	millis := cmd.Timeout.Milliseconds()
	if cmd.Timeout > 0 {
		millis = max(millis, 1)
	}
	described := guestwire.Start{Args: cmd.Args, Env: cmd.Env, Dir: cmd.Dir, User: cmd.User, TimeoutMillis: millis, Stdin: cmd.Stdin != nil}
	if terminal := cmd.Terminal; terminal != nil {
		described.Terminal = &guestwire.Size{Rows: cmp.Or(terminal.Size.Rows, 24), Columns: cmp.Or(terminal.Size.Columns, 80)}
	}
	start, err := json.Marshal(described)
	if len(start) >= guestwire.MaxFrame {
		return nil, fmt.Errorf("the command is over %d MiB; upload it as a file", guestwire.MaxFrame>>20)
	}
	return start, err
}

func sendSizes(ctx context.Context, conn *guestwire.Conn, sizes <-chan TerminalSize) {
	for {
		select {
		case size, open := <-sizes:
			if !open {
				return
			}
			_ = conn.SendJSON(ctx, guestwire.KindResize, guestwire.Size(size)) // receiveOutput sees a failure.
		case <-ctx.Done():
			return
		}
	}
}

// sendInput reports only stdin's own failure; receiveOutput sees the connection's.
func sendInput(ctx context.Context, conn *guestwire.Conn, stdin io.Reader, window chan<- struct{}) error {
	buf := make([]byte, guestwire.MaxChunk)
	for ctx.Err() == nil {
		n, err := stdin.Read(buf)
		if n > 0 {
			select {
			case window <- struct{}{}:
				_ = conn.Send(ctx, guestwire.KindStdin, buf[:n])
			case <-ctx.Done():
			}
		}
		if errors.Is(err, io.EOF) {
			_ = conn.Send(ctx, guestwire.KindStdinEOF, nil)
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// progress counts the bytes of output that have been passed on or skipped.
type progress struct{ offset, skipped int64 }

func receiveOutput(ctx context.Context, conn *guestwire.Conn, cmd Command, window <-chan struct{}, seen *progress) (Result, error) {
	for {
		kind, payload, err := conn.Receive(ctx)
		if err != nil {
			return Result{}, interrupted(ctx, err)
		}
		var to io.Writer
		switch kind {
		case guestwire.KindStdout:
			to, seen.offset = cmd.Stdout, seen.offset+int64(len(payload))
		case guestwire.KindStderr:
			to, seen.offset = cmd.Stderr, seen.offset+int64(len(payload))
		case guestwire.KindSkipped:
			bytes, _ := strconv.ParseInt(string(payload), 10, 64)
			seen.offset, seen.skipped = seen.offset+bytes, seen.skipped+bytes
		case guestwire.KindStdinAck:
			select {
			case <-window:
			default: // The sandbox is not trusted to count.
			}
		case guestwire.KindExit:
			return decodeExit(payload)
		}
		if to != nil {
			if _, err := to.Write(payload); err != nil {
				return Result{}, fmt.Errorf("write the command's output: %w", err)
			}
		}
	}
}

func decodeExit(payload []byte) (Result, error) {
	var exit guestwire.Exit
	if err := json.Unmarshal(payload, &exit); err != nil {
		return Result{}, fmt.Errorf("%w: %w", ErrConnectionLost, err)
	}
	return resultOf(exit)
}

func resultOf(exit guestwire.Exit) (Result, error) {
	if exit.Error != "" {
		return Result{}, &StartError{ExitCode: exit.Code, Message: exit.Error}
	}
	return newResult(exit), nil
}

func newResult(exit guestwire.Exit) Result {
	return Result{ExitCode: exit.Code, Signal: exit.Signal, TimedOut: exit.TimedOut, Reason: exit.Reason, Message: exit.Message}
}

func interrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %w", ErrConnectionLost, err)
}
