package server

import (
	"context"
	"encoding/json"
	"errors"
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
	input := make(chan []byte, guestwire.StdinWindow)
	go func() {
		defer callerLeft()
		receiveInput(ctx, conn, input)
	}()
	go keepAlive(ctx, conn)

	var exit guestwire.Exit
	if startErr != nil {
		exit = process.StartFailure(startErr)
	} else {
		exit = s.runStreamed(ctx, conn, start, input)
	}
	if conn.SendJSON(ctx, guestwire.KindExit, exit) == nil {
		// Closing first could reset the connection under output still on its way.
		<-ctx.Done()
	}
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

func (s *server) runStreamed(ctx context.Context, conn *guestwire.Conn, start guestwire.Start, input <-chan []byte) guestwire.Exit {
	cmd := process.Command{
		Args:    start.Args,
		Env:     start.Env,
		Dir:     start.Dir,
		Timeout: time.Duration(min(start.TimeoutMillis, longestTimeout.Milliseconds())) * time.Millisecond,
		Stdout:  frameWriter{ctx, conn, guestwire.KindStdout},
		Stderr:  frameWriter{ctx, conn, guestwire.KindStderr},
	}
	if !filepath.IsAbs(cmd.Dir) {
		cmd.Dir = filepath.Join(s.files.Dir(), cmd.Dir)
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
func receiveInput(ctx context.Context, conn *guestwire.Conn, input chan<- []byte) {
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
func feedInput(ctx context.Context, conn *guestwire.Conn, input <-chan []byte, stdin *os.File) {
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

type frameWriter struct {
	ctx  context.Context
	conn *guestwire.Conn
	kind guestwire.Kind
}

func (f frameWriter) Write(p []byte) (int, error) {
	if err := f.conn.Send(f.ctx, f.kind, p); err != nil {
		return 0, err
	}
	return len(p), nil
}
