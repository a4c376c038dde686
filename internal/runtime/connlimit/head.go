package connlimit

import (
	"bytes"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
)

const (
	// MaxFields is the most header fields in one message. net/http limits only
	// their bytes, and a tiny field takes many times its size once parsed.
	MaxFields = 200
	// maxLines leaves room for the first line, and for the fields that net/http takes out of the header.
	maxLines = MaxFields + 8
	// readAhead is the size of net/http's read buffer. A larger read bypasses the buffer, so it can only be reading a
	// body.
	readAhead = 4096
)

// ErrTooManyFields is for a message with more than MaxFields.
var ErrTooManyFields = errors.New("too many header fields")

// TooManyFields reports whether a parsed message has more than MaxFields header fields, including the trailers that it
// announces.
func TooManyFields(header, trailer http.Header) bool {
	fields := len(trailer)
	for _, values := range header {
		fields += len(values)
	}
	return fields > MaxFields
}

// HeadConn is a connection that fails when an HTTP/1 message head (the first line and the header fields) has too many
// lines. Otherwise a peer could hold a lot of the server's memory by never finishing a head.
type HeadConn struct {
	net.Conn
	head      atomic.Pointer[Head]
	lastLines atomic.Int32 // the number of lines in the last read into net/http's buffer
}

// Head counts the lines of one message head.
type Head struct{ lines atomic.Int32 }

// BeginHead counts the lines that are read from now on.
func (c *HeadConn) BeginHead(h *Head) { c.head.Store(h) }

// EndHead stops counting lines for h. It does nothing if the next head has already begun.
func (c *HeadConn) EndHead(h *Head) { c.head.CompareAndSwap(h, nil) }

// Read counts the lines that it reads. It fails on the call after the limit was passed, not at once, because the extra
// lines may belong to the body. A further read during the head shows that they did not.
func (c *HeadConn) Read(p []byte) (int, error) {
	if h := c.head.Load(); h != nil && h.lines.Load() > maxLines {
		return 0, ErrTooManyFields
	}
	n, err := c.Conn.Read(p)
	h := c.head.Load()
	var lines int32
	if h != nil || len(p) <= readAhead {
		lines = int32(bytes.Count(p[:n], []byte{'\n'})) //nolint:gosec // No read is that long.
	}
	if h != nil {
		h.lines.Add(lines)
	}
	if n > 0 && len(p) > 1 { // Ignore the one-byte reads by which net/http detects a closed connection.
		c.lastLines.Store(lines)
	}
	return n, err
}

// CloseWrite passes on a half-close.
func (c *HeadConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}
