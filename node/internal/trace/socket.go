package trace

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// gather is how long a busy sandbox's events collect between reads. The socket has room for about 250.
const gather = 10 * time.Millisecond

var buffers = sync.Pool{New: func() any { return new([maxMessage]byte) }}

// socket is read outside Go's poller, which every message would wake. The sandbox
// pays for each such wake-up, and that was most of the cost of being watched.
type socket struct {
	fd   int
	busy bool
}

func takeOver(conn *net.UnixConn) (*socket, error) {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var s socket
	controlErr := raw.Control(func(fd uintptr) { s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	return &s, errors.Join(controlErr, err)
}

// closeWith ends the stream when ctx ends, and returns the function that closes the socket.
func (s *socket) closeWith(ctx context.Context) (closeNow func()) {
	shut := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(shut)
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
	})
	return func() {
		if !cancel() {
			<-shut // The number may be another file's once it is closed.
		}
		_ = unix.Close(s.fd)
	}
}

// receive holds a buffer only once there is a message, so that idle sandboxes cost no memory.
func (s *socket) receive() (*[maxMessage]byte, int, error) {
	for {
		buffer := buffers.Get().(*[maxMessage]byte)
		size, err := unix.Read(s.fd, buffer[:])
		if size > 0 {
			s.busy = true
			return buffer, size, nil
		}
		switch buffers.Put(buffer); {
		case err == nil:
			return nil, 0, io.EOF
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
			return nil, 0, err
		case s.busy:
			s.busy = false
			time.Sleep(gather)
		default:
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}, -1) // The next read has any error.
		}
	}
}
