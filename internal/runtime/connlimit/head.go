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
	// readAhead is the size of net/http's read buffer. A larger read is of a body.
	readAhead = 4096
)

// ErrTooManyFields is for a message with more than MaxFields.
var ErrTooManyFields = errors.New("too many header fields")

// TooManyFields judges a parsed head. The trailers that it announces count too.
func TooManyFields(header, trailer http.Header) bool {
	fields := len(trailer)
	for _, values := range header {
		fields += len(values)
	}
	return fields > MaxFields
}

// HeadConn stops reading an HTTP/1 head that has too many lines, which
// a peer could otherwise keep in memory by never finishing it.
type HeadConn struct {
	net.Conn
	head      atomic.Pointer[Head]
	lastLines atomic.Int32 // in the last read that filled net/http's buffer
}

// Head is the count of one head's lines.
type Head struct{ lines atomic.Int32 }

// BeginHead counts the lines that are read from now on.
func (c *HeadConn) BeginHead(h *Head) { c.head.Store(h) }

// EndHead stops the count, unless the next head has begun.
func (c *HeadConn) EndHead(h *Head) { c.head.CompareAndSwap(h, nil) }

// Read fails only when asked for more, because the lines that passed the limit may have been a body's.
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
	if n > 0 && len(p) > 1 { // A server reads single bytes to see whether its caller has left.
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
