package trace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

const (
	attachTimeout = 20 * time.Second
	// maxMessage is above what Linux lets a socket send by default.
	maxMessage = 256 << 10
	// A sandbox has a budget of events. A long one counts as several.
	eventsPerSecond, eventBurst, bytesPerEvent = 20_000, 100_000, 512
)

// handshake says "version 1".
var handshake = []byte{0x08, 0x01}

var buffers = sync.Pool{New: func() any { return new([maxMessage]byte) }}

// Stream is one sandbox's events.
type Stream struct{ conn *net.UnixConn }

// Attach has start give a sandbox a trace session. Each has a socket of its own, which is how its events are told from others'.
func Attach(ctx context.Context, start func(ctx context.Context, config []byte) error) (*Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	// An abstract name exists only in this pod's network namespace. runsc dials it, and hands the sandbox the connection.
	address := &net.UnixAddr{Net: "unixpacket", Name: "@paddock-trace-" + rand.Text()}
	config, err := sessionConfig(address.Name)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix(address.Net, address)
	if err != nil {
		return nil, err
	}
	accepted := make(chan *net.UnixConn, 1)
	go func() { accepted <- greet(listener) }()
	err = errors.Join(start(ctx, config), listener.Close())
	switch conn := <-accepted; {
	case conn == nil:
		return nil, errors.Join(err, errors.New("runsc did not connect"))
	case err != nil:
		return nil, errors.Join(err, conn.Close())
	default:
		return &Stream{conn}, nil
	}
}

func greet(listener *net.UnixListener) *net.UnixConn {
	conn, err := listener.AcceptUnix()
	if err != nil {
		return nil
	}
	_ = conn.SetDeadline(time.Now().Add(attachTimeout))
	if _, err = conn.Read(make([]byte, 1024)); err == nil {
		_, err = conn.Write(handshake)
	}
	if errors.Join(err, conn.SetDeadline(time.Time{})) != nil {
		_ = conn.Close()
		return nil
	}
	return conn
}

// Each shows visit every event until the sandbox or ctx ends, and then closes the stream.
// A message that cannot be read is reported as one that was dropped.
func (s *Stream) Each(ctx context.Context, visit func(*Event)) error {
	defer s.conn.Close()
	defer context.AfterFunc(ctx, func() { _ = s.conn.Close() })()
	raw, err := s.conn.SyscallConn()
	if err != nil {
		return err
	}
	var messages decoder
	var droppedBefore uint32
	budget := rate.NewLimiter(eventsPerSecond, eventBurst)
	for {
		buffer, size, err := receive(raw)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the trace stream: %w", err)
		}
		event, dropped, err := messages.decode(buffer[:size])
		buffers.Put(buffer)
		if err != nil || size == maxMessage {
			visit(&Event{Kind: Drop, Dropped: 1})
		} else if dropped > droppedBefore {
			visit(&Event{Kind: Drop, Dropped: int64(dropped - droppedBefore)})
			droppedBefore = dropped
		}
		if event.Kind != "" {
			visit(&event)
		}
		// Short debts add up first: a sleep costs more than an event.
		if debt := budget.ReserveN(time.Now(), 1+size/bytesPerEvent).Delay(); debt > 5*time.Millisecond {
			time.Sleep(debt)
		}
	}
}

// receive holds a buffer only once there is a message, so that idle sandboxes cost no memory.
func receive(socket syscall.RawConn) (buffer *[maxMessage]byte, size int, err error) {
	waitErr := socket.Read(func(fd uintptr) bool {
		buffer = buffers.Get().(*[maxMessage]byte)
		for size, err = syscall.Read(int(fd), buffer[:]); errors.Is(err, syscall.EINTR); {
			size, err = syscall.Read(int(fd), buffer[:])
		}
		if errors.Is(err, syscall.EAGAIN) {
			buffers.Put(buffer)
			return false
		}
		return true
	})
	if waitErr != nil {
		return nil, 0, waitErr
	}
	if err == nil && size == 0 {
		err = io.EOF
	}
	return buffer, size, err
}
