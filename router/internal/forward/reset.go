package forward

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// closeWait is how long a server gets to close first. A slower one sees the router close first, which leaves it no
// socket in TIME_WAIT either.
const closeWait = 100 * time.Millisecond

// resetConn is a connection to a pod that answers the server's close with a reset.
//
// A normal close would leave the server's socket in TIME_WAIT for a minute, in which a server without SO_REUSEADDR
// cannot be restarted on its port. If the sandbox's memory is saved in that minute, runsc never frees the port at all.
type resetConn struct {
	*net.TCPConn
	// upgraded rules out a reset. A WebSocket's server may go on reading after it has closed its half, and a reset would
	// discard what is still on its way there.
	upgraded atomic.Bool
	closed   atomic.Bool
}

func (c *resetConn) Read(p []byte) (int, error) {
	n, err := c.read(p)
	if c.closed.Load() {
		return 0, net.ErrClosed // Close reads too, so the data may have a gap.
	}
	return n, err
}

func (c *resetConn) read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if errors.Is(err, io.EOF) && !c.upgraded.Load() {
		_ = c.SetLinger(0) // It fails only if the connection is closed already.
	}
	return n, err
}

// Close stops writes at once, but lets a server that is about to close go first. If the two closes crossed, both ends
// would be in TIME_WAIT.
func (c *resetConn) Close() error {
	if c.closed.Swap(true) {
		return net.ErrClosed
	}
	if c.upgraded.Load() {
		return c.TCPConn.Close()
	}
	err := errors.Join(c.SetWriteDeadline(time.Now()), c.SetReadDeadline(time.Now().Add(closeWait)))
	go func() {
		_, _ = c.read(make([]byte, 1))
		_ = c.TCPConn.Close()
	}()
	return err
}
