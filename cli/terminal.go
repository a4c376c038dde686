package cli

import (
	"cmp"
	"context"
	"os"

	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/client"
)

// lendTerminal gives a command a pseudo-terminal whose size follows the local terminal's. If the command reads its
// input from the local terminal, that is put in raw mode until restore is called, so that Ctrl-C goes to the command.
func lendTerminal(ctx context.Context, command *client.Command) (restore func(), err error) {
	changes, sizes := make(chan os.Signal, 1), make(chan client.TerminalSize)
	notifyOfResizes(changes)
	command.Terminal = &client.Terminal{Size: terminalSize(), Resize: sizes}
	command.Env = append([]string{"TERM=" + cmp.Or(os.Getenv("TERM"), "xterm")}, command.Env...)
	go func() {
		for range changes {
			select {
			case sizes <- terminalSize():
			case <-ctx.Done():
				return
			}
		}
	}()
	input := int(os.Stdin.Fd())
	if command.Stdin == nil || !term.IsTerminal(input) {
		return func() {}, nil
	}
	before, err := term.MakeRaw(input)
	return func() { _ = term.Restore(input, before) }, err
}

// terminalSize returns the local terminal's size, or zero if neither stdout nor stdin is a terminal.
func terminalSize() client.TerminalSize {
	for _, stream := range []*os.File{os.Stdout, os.Stdin} {
		if columns, rows, err := term.GetSize(int(stream.Fd())); err == nil {
			return client.TerminalSize{Rows: uint16(rows), Columns: uint16(columns)}
		}
	}
	return client.TerminalSize{}
}

func isTerminal(stream *os.File) bool { return term.IsTerminal(int(stream.Fd())) }
