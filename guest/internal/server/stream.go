package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

const (
	startDeadline     = time.Minute
	keepAliveInterval = 20 * time.Second
)

// stream runs one command over a WebSocket, as package guestwire describes.
func (s *server) stream(w http.ResponseWriter, r *http.Request) {
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	conn := guestwire.NewConn(ws)
	defer conn.Close()
	ctx, callerLeft := context.WithCancel(r.Context())
	defer callerLeft()

	start, startErr := receiveStart(ctx, conn)
	var terminal *process.Terminal
	if startErr == nil && start.Terminal != nil {
		terminal, startErr = process.NewTerminal(*start.Terminal)
	}
	input := make(chan []byte, guestwire.StdinWindow)
	go func() {
		defer callerLeft()
		receiveInput(ctx, conn, input, terminal)
	}()
	go keepAlive(ctx, conn)

	var exit guestwire.Exit
	if startErr != nil {
		exit = process.StartFailure(startErr)
	} else {
		entry := s.journal.Begin("", callerOf(r), start.Args)
		exit = s.runStreamed(ctx, conn, start, input, terminal)
		entry.End(exit)
	}
	sendExit(ctx, conn, exit)
}

func receiveStart(ctx context.Context, conn *guestwire.Conn) (guestwire.Start, error) {
	ctx, cancel := context.WithTimeout(ctx, startDeadline)
	defer cancel()
	var start guestwire.Start
	kind, payload, err := conn.Receive(ctx)
	if err != nil {
		return start, err
	}
	if kind != guestwire.KindStart {
		return start, errors.New("the first frame must describe the command")
	}
	err = json.Unmarshal(payload, &start)
	return start, err
}

func sendExit(ctx context.Context, conn *guestwire.Conn, exit guestwire.Exit) {
	if conn.SendJSON(ctx, guestwire.KindExit, exit) == nil {
		// Closing first could reset the connection under output still on its way.
		<-ctx.Done()
	}
}

func (s *server) commandOf(start guestwire.Start) process.Command {
	cmd := process.Command{
		Args:    start.Args,
		Env:     start.Env,
		Dir:     start.Dir,
		Timeout: time.Duration(min(start.TimeoutMillis, longestTimeout.Milliseconds())) * time.Millisecond,
	}
	if !filepath.IsAbs(cmd.Dir) {
		cmd.Dir = filepath.Join(s.files.Dir(), cmd.Dir)
	}
	return cmd
}

func (s *server) runStreamed(ctx context.Context, conn *guestwire.Conn, start guestwire.Start, input <-chan []byte, terminal *process.Terminal) guestwire.Exit {
	cmd := s.commandOf(start)
	cmd.Stdout, cmd.Stderr = conn.Writer(ctx, guestwire.KindStdout), conn.Writer(ctx, guestwire.KindStderr)
	if terminal != nil {
		go feedInput(ctx, conn, input, terminal)
		return s.processes.RunInTerminal(ctx, cmd, terminal)
	}
	if start.Stdin {
		childEnd, ourEnd, err := os.Pipe()
		if err != nil {
			return process.StartFailure(err)
		}
		defer ourEnd.Close()
		cmd.Stdin = childEnd
		go feedInput(ctx, conn, input, ourEnd)
	}
	return s.processes.Run(ctx, cmd)
}

// receiveInput queues stdin until the caller leaves or breaks the protocol.
func receiveInput(ctx context.Context, conn *guestwire.Conn, input chan<- []byte, terminal *process.Terminal) {
	endInput := func() {
		if input != nil {
			close(input)
			input = nil
		}
	}
	for {
		kind, payload, err := conn.Receive(ctx)
		if err != nil {
			return
		}
		switch kind {
		case guestwire.KindResize:
			var size guestwire.Size
			if terminal != nil && json.Unmarshal(payload, &size) == nil {
				terminal.Resize(size)
			}
		case guestwire.KindStdinEOF:
			endInput()
		case guestwire.KindStdin:
			if len(payload) > guestwire.MaxChunk {
				return
			}
			select {
			case input <- payload:
			default: // Past the window, or past the end of input.
				return
			}
		}
	}
}

// feedInput closes stdin only at the caller's word. If the caller just leaves,
// the command is killed without taking half its input for the whole.
func feedInput(ctx context.Context, conn *guestwire.Conn, input <-chan []byte, stdin io.WriteCloser) {
	for {
		select {
		case <-ctx.Done():
			return
		case chunk, more := <-input:
			if !more {
				_ = stdin.Close()
				return
			}
			if _, err := stdin.Write(chunk); err != nil {
				return // The command has stopped reading; with no more acks, the caller stops sending.
			}
			_ = conn.Send(ctx, guestwire.KindStdinAck, nil)
		}
	}
}

func keepAlive(ctx context.Context, conn *guestwire.Conn) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(keepAliveInterval):
			_ = conn.Send(ctx, guestwire.KindKeepAlive, nil)
		}
	}
}
