package commands

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/backlog"
	"github.com/paddock-sandbox/paddock/guest/internal/journal"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Errors for a call that needs an input or a terminal which the process does not have.
var (
	ErrNoInput    = errors.New("the process takes no input: it was started without any, or its input has been closed")
	ErrNoTerminal = errors.New("the process has no terminal")
	errNoEnd      = errors.New("a terminal's input has no end; send Ctrl-D (0x04) at the start of a line")
)

// Unsupported reports whether a call failed because the process lacks what the call needs.
func Unsupported(err error) bool {
	return errors.Is(err, ErrNoInput) || errors.Is(err, ErrNoTerminal) || errors.Is(err, errNoEnd)
}

// input is a pipe or a terminal.
type input interface {
	io.WriteCloser
	SetWriteDeadline(time.Time) error
}

// Process is a command in the table.
type Process struct {
	// Output keeps the command's most recent output, for readers that attach later.
	Output *backlog.Backlog

	id    string
	entry *journal.Entry
	// spec is cleared when the command ends, because it can hold a large script and a finished background command stays
	// in the table.
	spec atomic.Pointer[Spec]
	pid  atomic.Int64
	// started is closed once the process exists or has failed to start. The next three fields do not change after that.
	started  chan struct{}
	input    input
	terminal *process.Terminal
	signals  chan syscall.Signal
	// writing is a lock on input. It is a channel so that waiting for it can be cancelled.
	writing chan struct{}
	// exit is set before ended is closed.
	ended chan struct{}
	exit  guestwire.Exit
}

// start returns once the process exists or has failed to start. When the process ends, it calls leave before it wakes
// any waiter.
func (p *Process) start(ctx context.Context, supervisor *process.Supervisor, cmd process.Command, spec Spec, leave func()) {
	p.signals = make(chan syscall.Signal)
	cmd.Signals, cmd.Exited = p.signals, p.Output.Drain
	cmd.Started = func(pid int) {
		p.pid.Store(int64(pid))
		close(p.started)
	}
	go func() {
		p.exit = p.run(ctx, supervisor, cmd, spec)
		p.entry.End(p.exit)
		p.spec.Store(nil)
		leave()
		close(p.ended)
		p.Output.Close()
		if p.PID() == 0 {
			close(p.started)
		}
	}()
	<-p.started
}

func (p *Process) run(ctx context.Context, supervisor *process.Supervisor, cmd process.Command, spec Spec) guestwire.Exit {
	if spec.Terminal != nil {
		terminal, err := process.NewTerminal(*spec.Terminal)
		if err != nil {
			return process.StartFailure(err)
		}
		p.input, p.terminal = terminal, terminal
		return supervisor.RunInTerminal(ctx, cmd, terminal)
	}
	if spec.Stdin {
		childEnd, ourEnd, err := os.Pipe()
		if err != nil {
			return process.StartFailure(err)
		}
		defer ourEnd.Close()
		cmd.Stdin, p.input = childEnd, ourEnd
	}
	return supervisor.Run(ctx, cmd)
}

// PID is 0 for a command that has not started.
func (p *Process) PID() int { return int(p.pid.Load()) }

// Spec returns what the command was started with, or nil once it has ended.
func (p *Process) Spec() *Spec { return p.spec.Load() }

// Record describes the command as it is now.
func (p *Process) Record() guestwire.Record {
	record := p.entry.Record()
	record.PID = p.PID()
	return record
}

// Wait returns once the command has ended and all of its output has been written.
func (p *Process) Wait() guestwire.Exit {
	<-p.ended
	return p.exit
}

// Done is closed when Wait would return.
func (p *Process) Done() <-chan struct{} { return p.ended }

// Ended reports whether Wait would return at once.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Signal signals the command's process group. It does nothing if the command has ended.
func (p *Process) Signal(signal syscall.Signal) {
	<-p.started
	select {
	case p.signals <- signal:
	case <-p.ended:
	}
}

// Write sends data to the command's input. It blocks while the command is not reading.
func (p *Process) Write(ctx context.Context, data []byte) error {
	return p.withInput(ctx, func() error {
		_, err := p.input.Write(data)
		return err
	})
}

// CloseInput ends the command's input. In a terminal, that is Ctrl-D.
func (p *Process) CloseInput(ctx context.Context) error {
	return p.withInput(ctx, func() error { return p.input.Close() })
}

// CloseStdin is like CloseInput, but returns an error for a terminal. It serves the APIs whose clients send Ctrl-D
// themselves. Closing twice is not an error.
func (p *Process) CloseStdin(ctx context.Context) error {
	if p.HasTerminal() {
		return errNoEnd
	}
	if err := p.CloseInput(ctx); !errors.Is(err, ErrNoInput) {
		return err
	}
	return nil
}

// withInput calls use while it holds the lock on the input, and interrupts a blocked write when ctx ends.
func (p *Process) withInput(ctx context.Context, use func() error) error {
	if <-p.started; p.input == nil {
		return ErrNoInput
	}
	select {
	case p.writing <- struct{}{}:
		defer func() { <-p.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	_ = p.input.SetWriteDeadline(time.Time{}) // If the input has been closed, use returns the error.
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		_ = p.input.SetWriteDeadline(time.Now())
	})
	err := use()
	if !stop() {
		<-interrupted // Otherwise the deadline could interrupt the next writer.
		return ctx.Err()
	}
	if err != nil {
		return ErrNoInput
	}
	return nil
}

// HasTerminal reports whether the command runs in a terminal.
func (p *Process) HasTerminal() bool {
	<-p.started
	return p.terminal != nil
}

// TerminalSize defaults to 80 by 24 if either figure is 0, because programs misbehave in a terminal with no columns.
func TerminalSize(columns, rows uint32) guestwire.Size {
	if columns == 0 || rows == 0 {
		return guestwire.Size{Columns: 80, Rows: 24}
	}
	return guestwire.Size{Columns: uint16(min(columns, math.MaxUint16)), Rows: uint16(min(rows, math.MaxUint16))}
}

// Resize changes the size of the command's terminal.
func (p *Process) Resize(size guestwire.Size) error {
	if !p.HasTerminal() {
		return ErrNoTerminal
	}
	p.terminal.Resize(size)
	return nil
}
