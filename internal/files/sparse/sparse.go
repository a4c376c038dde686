// Package sparse writes files in which blocks of zeros take no space.
package sparse

import (
	"bytes"
	"os"
)

// blockBytes is the size of the smallest hole.
const blockBytes = 4096

var zeros [blockBytes]byte

// Writer writes to a regular file that starts empty, and leaves a hole for each block of zeros. It has to look for the
// zeros, because neither a stream nor gVisor says where a file's holes are.
type Writer struct {
	file *os.File
	// size is the number of bytes passed to Write. stored is the offset at which the last data written to the file
	// ends.
	size, stored int64
}

// NewWriter returns a Writer for the file. Call Finish after the last Write.
func NewWriter(file *os.File) *Writer { return &Writer{file: file} }

func (w *Writer) Write(p []byte) (n int, err error) {
	for n < len(p) {
		hole := w.runLength(p[n:], true)
		n, w.size = n+hole, w.size+int64(hole)
		data := p[n : n+w.runLength(p[n:], false)]
		if len(data) == 0 {
			continue
		}
		written, err := w.file.WriteAt(data, w.size)
		n, w.size = n+written, w.size+int64(written)
		if w.stored = w.size; err != nil {
			return n, err
		}
	}
	return n, nil
}

// runLength returns the length in bytes of the leading blocks of p that are all zeros (if holes is true), or that
// contain data (if holes is false).
func (w *Writer) runLength(p []byte, holes bool) (length int) {
	for length < len(p) {
		toBoundary := blockBytes - int((w.size+int64(length))%blockBytes)
		block := p[length:min(length+toBoundary, len(p))]
		if bytes.Equal(block, zeros[:len(block)]) != holes {
			break
		}
		length += len(block)
	}
	return length
}

// Finish gives a file that ends in a hole its full size. It does not close the file.
func (w *Writer) Finish() error {
	if w.stored == w.size {
		return nil
	}
	return w.file.Truncate(w.size)
}
