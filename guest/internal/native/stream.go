package native

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	startDeadline     = time.Minute
	keepAliveInterval = 20 * time.Second
)

// stream runs one command over a WebSocket, as package guestwire describes.
func (h Handler) stream(w http.ResponseWriter, r *http.Request) {
	slot, err := h.Commands.Reserve()
	if err != nil {
		reply.Refuse(w, http.StatusTooManyRequests, "%v", err)
		return
	}
	defer slot.Release()
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has already written the error response.
	}
	conn := guestwire.NewConn(ws)
	defer conn.Close()
	ctx, callerLeft := context.WithCancel(r.Context())
	defer callerLeft()

	start, err := receiveStart(ctx, conn)
	var command *commands.Process
	if err == nil {
		command = slot.Start(ctx, specOf(start, r), conn.Writer(ctx, guestwire.KindStdout), conn.Writer(ctx, guestwire.KindStderr))
	}
	input := make(chan []byte, guestwire.StdinWindow)
	go func() {
		defer callerLeft()
		receiveInput(ctx, conn, input, command)
	}()
	if err != nil {
		sendExit(ctx, conn, process.StartFailure(err))
		return
	}
	go keepAlive(ctx, conn)
	go feedInput(ctx, conn, input, command)
	sendExit(ctx, conn, command.Wait())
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
		// Wait for the caller to close. Closing first could reset the connection and lose output that is still in
		// flight.
		<-ctx.Done()
	}
}

func specOf(start guestwire.Start, r *http.Request) commands.Spec {
	return commands.Spec{
		Args: start.Args, Env: start.Env, Dir: start.Dir, User: start.User, Stdin: start.Stdin, Terminal: start.Terminal,
		Timeout: time.Duration(min(start.TimeoutMillis, commands.LongestTimeout.Milliseconds())) * time.Millisecond,
		Caller:  reply.Caller(r.Header),
	}
}

// receiveInput queues stdin until the caller leaves or breaks the protocol. The command is nil if it was refused.
func receiveInput(ctx context.Context, conn *guestwire.Conn, input chan<- []byte, command *commands.Process) {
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
			if command != nil && json.Unmarshal(payload, &size) == nil {
				_ = command.Resize(size) // A command with no terminal has no size to change.
			}
		case guestwire.KindStdinEOF:
			endInput()
		case guestwire.KindStdin:
			if len(payload) > guestwire.MaxChunk {
				return
			}
			select {
			case input <- payload:
			default: // The caller has exceeded the flow-control window, or sent input after EOF.
				return
			}
		}
	}
}

// feedInput copies queued input to the command, and closes stdin only when the caller sends EOF. If the caller
// disconnects, stdin stays open until the command is killed, so the command cannot mistake partial input for complete
// input.
func feedInput(ctx context.Context, conn *guestwire.Conn, input <-chan []byte, command *commands.Process) {
	for {
		select {
		case <-ctx.Done():
			return
		case chunk, more := <-input:
			if !more {
				_ = command.CloseInput(ctx)
				return
			}
			if command.Write(ctx, chunk) != nil {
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
