package guestwire

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/coder/websocket"
)

// Kind is the first byte of a binary WebSocket message; the rest is its payload.
type Kind byte

// The caller opens with KindStart and hangs up after KindExit. Hanging up any
// earlier kills the command.
const (
	KindStart     Kind = 1  // caller: a Start, as JSON
	KindStdin     Kind = 2  // caller: at most MaxChunk bytes
	KindStdinEOF  Kind = 3  // caller
	KindStdinAck  Kind = 4  // guest: acknowledges one KindStdin frame (see StdinWindow)
	KindStdout    Kind = 5  // guest: bytes
	KindStderr    Kind = 6  // guest: bytes
	KindExit      Kind = 7  // guest: an Exit, as JSON
	KindKeepAlive Kind = 8  // guest: stops proxies from closing a silent stream
	KindResize    Kind = 9  // caller: a Size, as JSON
	KindSkipped   Kind = 10 // guest: how many bytes of a background process's output are gone, as JSON
)

const (
	// MaxFrame limits the size of any message. It is larger than the longest argument list that the kernel accepts.
	MaxFrame = 4 << 20
	// MaxChunk bounds the payload of a KindStdin frame.
	MaxChunk = 32 << 10
	// StdinWindow is how many KindStdin frames may be unacknowledged. The guest buffers that many, so it can always
	// keep reading the connection. That lets it notice a disconnect even while the command ignores its input.
	StdinWindow = 32
)

// Conn exchanges frames. Any number of goroutines may send; one may receive.
type Conn struct {
	ws *websocket.Conn
}

// NewConn takes over ws.
func NewConn(ws *websocket.Conn) *Conn {
	ws.SetReadLimit(MaxFrame)
	return &Conn{ws: ws}
}

// Send writes one frame.
func (c *Conn) Send(ctx context.Context, kind Kind, payload []byte) error {
	return c.ws.Write(ctx, websocket.MessageBinary, append([]byte{byte(kind)}, payload...))
}

// SendJSON writes one frame whose payload is v.
func (c *Conn) SendJSON(ctx context.Context, kind Kind, v any) error {
	payload, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return c.Send(ctx, kind, payload)
}

// Writer sends each write as one frame.
func (c *Conn) Writer(ctx context.Context, kind Kind) io.Writer { return frameWriter{ctx, c, kind} }

type frameWriter struct {
	ctx  context.Context
	conn *Conn
	kind Kind
}

func (f frameWriter) Write(p []byte) (int, error) {
	if err := f.conn.Send(f.ctx, f.kind, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Receive reads one frame.
func (c *Conn) Receive(ctx context.Context) (Kind, []byte, error) {
	typ, message, err := c.ws.Read(ctx)
	if err != nil {
		return 0, nil, err
	}
	if typ != websocket.MessageBinary || len(message) == 0 {
		return 0, nil, errors.New("malformed frame: want a binary message that starts with its kind")
	}
	return Kind(message[0]), message[1:], nil
}

// Close hangs up at once.
func (c *Conn) Close() error {
	return c.ws.CloseNow()
}
