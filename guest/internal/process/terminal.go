package process

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Terminal is a pseudo-terminal for one command. Bytes written to it arrive as keyboard input.
type Terminal struct {
	ourEnd, childEnd *os.File
	midLine          bool
}

// NewTerminal returns a Terminal that RunInTerminal will dispose of.
func NewTerminal(size guestwire.Size) (*Terminal, error) {
	blocking, childEnd, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer blocking.Close()
	if err := eraseWholeCharacters(childEnd); err != nil {
		return nil, errors.Join(err, childEnd.Close())
	}
	// Duplicate the descriptor, because an os.File supports deadlines only if it is non-blocking when it is created.
	syscall.ForkLock.RLock()
	fd, err := syscall.Dup(int(blocking.Fd()))
	if err == nil {
		syscall.CloseOnExec(fd)
		err = syscall.SetNonblock(fd, true)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, errors.Join(err, childEnd.Close())
	}
	t := &Terminal{ourEnd: os.NewFile(uintptr(fd), "terminal"), childEnd: childEnd}
	t.Resize(size)
	return t, nil
}

// Resize sets the terminal's size, which sends SIGWINCH to the programs in it.
func (t *Terminal) Resize(size guestwire.Size) {
	// This fails only once the terminal has closed.
	_ = pty.Setsize(t.ourEnd, &pty.Winsize{Rows: size.Rows, Cols: size.Columns})
}

func (t *Terminal) Write(typed []byte) (int, error) {
	t.midLine = len(typed) > 0 && !strings.ContainsRune("\r\n", rune(typed[len(typed)-1]))
	return t.ourEnd.Write(typed)
}

// SetWriteDeadline ends a Write that waits for the command to read.
func (t *Terminal) SetWriteDeadline(at time.Time) error { return t.ourEnd.SetWriteDeadline(at) }

// Close sends Ctrl-D, which is the only way to signal the end of input on a terminal.
func (t *Terminal) Close() error {
	keys := "\x04"
	if t.midLine { // In mid-line, the first Ctrl-D only flushes the unfinished line.
		keys += keys
	}
	_, err := io.WriteString(t.ourEnd, keys)
	return err
}

// RunInTerminal is Run with a terminal for all three streams, whose output goes to cmd.Stdout.
func (s *Supervisor) RunInTerminal(ctx context.Context, cmd Command, t *Terminal) guestwire.Exit {
	defer copyOutput(t.childEnd, t.ourEnd, cmd.Stdout).finish()
	if os.Getenv("TERM") == "" {
		cmd.Env = append([]string{"TERM=xterm-256color"}, cmd.Env...)
	}
	return s.explain(func() guestwire.Exit {
		child, err := s.startCommand(cmd, t.childEnd, t.childEnd, t.childEnd, true)
		if err != nil {
			return StartFailure(err)
		}
		return s.await(ctx, child, cmd)
	})
}
