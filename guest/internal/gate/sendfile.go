package gate

import (
	"io"
	"os"
)

// fileChunk is how much of a file is sent between two checks of the gate.
const fileChunk = 4 << 20

// ReadFrom lets http.ServeContent send a file with sendfile. On gVisor, where each system call is costly, that is
// several times faster than copying through a buffer.
func (c *conn) ReadFrom(source io.Reader) (sent int64, err error) {
	part, isPart := source.(*io.LimitedReader)
	if !isPart || !isFile(part.R) {
		// The struct hides this method, which io.Copy would otherwise call again.
		return io.Copy(struct{ io.Writer }{c}, source)
	}
	for part.N > 0 {
		c.hold()
		// Copy from the file itself, because package net sees through only one LimitedReader.
		n, err := io.Copy(c.Conn, io.LimitReader(part.R, min(part.N, fileChunk)))
		sent, part.N = sent+n, part.N-n
		if err != nil || n == 0 { // Nothing is sent once a file that has shrunk is at its end.
			return sent, err
		}
	}
	return sent, nil
}

func isFile(r io.Reader) bool {
	_, ok := r.(*os.File)
	return ok
}
