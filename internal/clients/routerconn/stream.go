package routerconn

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
)

// streamConn is a connection to the router's port through a port-forward. The
// pipe in front of the stream supplies deadlines and a Close that never blocks.
type streamConn struct {
	net.Conn
	tunnel  httpstream.Connection
	failure atomic.Pointer[error] // what the kubelet said went wrong
}

// openStream opens the tunnel's only connection. Closing the connection closes the tunnel.
func openStream(tunnel httpstream.Connection) (net.Conn, error) {
	select {
	case <-tunnel.CloseChan():
		return nil, errors.New("the port-forward to the router has closed")
	default:
	}
	problems, err := createStream(tunnel, corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	_ = problems.Close() // This closes only the write side, which is never used.
	data, err := createStream(tunnel, corev1.StreamTypeData)
	if err != nil {
		return nil, err
	}

	near, far := net.Pipe()
	conn := &streamConn{Conn: near, tunnel: tunnel}
	reported := make(chan struct{})
	go func() {
		defer close(reported)
		if message, _ := io.ReadAll(io.LimitReader(problems, 4<<10)); len(message) > 0 {
			conn.failure.Store(new(fmt.Errorf("port-forward to the router: %s", message)))
		}
	}()
	go func() { _, _ = io.Copy(data, far) }()
	go func() {
		defer far.Close()
		if n, _ := io.Copy(far, data); n == 0 {
			select { // The kubelet's error message may arrive just after the data stream ends.
			case <-reported:
			case <-time.After(time.Second):
			}
		}
	}()
	return conn, nil
}

func createStream(tunnel httpstream.Connection, streamType string) (httpstream.Stream, error) {
	headers := http.Header{}
	headers.Set(corev1.StreamType, streamType)
	headers.Set(corev1.PortHeader, plainPort)
	headers.Set(corev1.PortForwardRequestIDHeader, "0")
	stream, err := tunnel.CreateStream(headers)
	if err != nil {
		return nil, fmt.Errorf("open a port-forward stream to the router: %w", err)
	}
	return stream, nil
}

func (c *streamConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if failure := c.failure.Load(); errors.Is(err, io.EOF) && failure != nil {
		err = *failure
	}
	return n, err
}

// Write returns the kubelet's error, as Read does, because a write may be the first call to fail after the stream ends.
func (c *streamConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if failure := c.failure.Load(); err != nil && failure != nil {
		err = *failure
	}
	return n, err
}

func (c *streamConn) Close() error {
	go c.tunnel.Close()
	return c.Conn.Close()
}
