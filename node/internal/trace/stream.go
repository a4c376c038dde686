package trace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/time/rate"
)

const (
	attachTimeout = 20 * time.Second
	// maxMessage is above what Linux lets a socket send by default.
	maxMessage = 256 << 10
	// A sandbox has a budget of events. A long one counts as several, and each argument as one more.
	eventsPerSecond, eventBurst, bytesPerEvent = 20_000, 100_000, 512
)

// handshake says "version 1".
var handshake = []byte{0x08, 0x01}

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
	socket, err := takeOver(s.conn)
	if err != nil {
		return err
	}
	defer socket.closeWith(ctx)()
	var messages decoder
	var droppedBefore uint32
	budget := rate.NewLimiter(eventsPerSecond, eventBurst)
	for {
		buffer, size, err := socket.receive()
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
		if debt := budget.ReserveN(time.Now(), 1+size/bytesPerEvent+len(event.Args)).Delay(); debt > 5*time.Millisecond {
			time.Sleep(debt)
		}
	}
}
