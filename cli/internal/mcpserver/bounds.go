package mcpserver

import (
	"errors"
	"fmt"
	"strings"
)

// maxText bounds each stream, page and listing, so that a sandbox cannot fill an agent's context.
const maxText = 32 << 10

// ends is a writer that keeps only the first and the last maxText/2 bytes.
type ends struct {
	head, tail []byte
	total      int64
}

func (e *ends) Write(p []byte) (int, error) {
	e.total += int64(len(p))
	room := min(maxText/2-len(e.head), len(p))
	e.head, e.tail = append(e.head, p[:room]...), append(e.tail, p[room:]...)
	if len(e.tail) > maxText {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-maxText/2:]...)
	}
	return len(p), nil
}

func (e *ends) String() string {
	tail, gap := e.tail[max(len(e.tail)-maxText/2, 0):], ""
	if left := e.total - int64(len(e.head)+len(tail)); left > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", left)
	}
	return strings.ToValidUTF8(string(e.head)+gap+string(tail), "\uFFFD")
}

func abridge(text string) string {
	var e ends
	_, _ = e.Write([]byte(text))
	return e.String()
}

var errWindowFull = errors.New("the window is full")

// window is a writer that discards the first skip bytes and keeps the next size bytes. If more arrive, it returns
// errWindowFull, which stops the download.
type window struct {
	skip  int64
	size  int
	bytes []byte
}

func (w *window) Write(p []byte) (int, error) {
	skipped := min(w.skip, int64(len(p)))
	w.skip, w.bytes = w.skip-skipped, append(w.bytes, p[skipped:]...)
	if len(w.bytes) > w.size {
		w.bytes = w.bytes[:w.size]
		return 0, errWindowFull
	}
	return len(p), nil
}
