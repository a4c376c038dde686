package guestwire

import (
	"context"
	"io"
	"net"

	"github.com/coder/websocket"
)

// Splice copies data between c and a TCP connection until both directions have ended, or either fails. The caller must
// still close both. Each end sends KindStdin frames and then KindStdinEOF, so that one direction can be closed while
// the other continues.
func (c *Conn) Splice(ctx context.Context, local net.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 2)
	go func() { ended <- c.sendAll(ctx, local) }()
	go func() { ended <- c.receiveAll(ctx, local) }()
	for range 2 {
		select {
		case err := <-ended:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	// Use the WebSocket closing handshake, because closing at once could reset the connection and lose data in flight.
	_ = c.ws.Close(websocket.StatusNormalClosure, "")
	return nil
}

func (c *Conn) sendAll(ctx context.Context, from io.Reader) error {
	if _, err := io.Copy(c.Writer(ctx, KindStdin), from); err != nil {
		return err
	}
	return c.Send(ctx, KindStdinEOF, nil)
}

func (c *Conn) receiveAll(ctx context.Context, to net.Conn) error {
	for {
		switch kind, payload, err := c.Receive(ctx); {
		case err != nil:
			return err
		case kind == KindStdin:
			if _, err := to.Write(payload); err != nil {
				return err
			}
		case kind == KindStdinEOF:
			if half, ok := to.(interface{ CloseWrite() error }); ok {
				_ = half.CloseWrite() // If the peer has gone, the other direction says so.
				return nil
			}
			return to.Close()
		}
	}
}
