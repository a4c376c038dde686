package process

import (
	"io"
	"os"
	"syscall"
	"time"
)

// pipeCapacity is the most that a pipe can hold, however its writer resizes it.
const pipeCapacity = 1 << 20

// output copies one of a command's streams to a writer. It can't wait for the
// end of the pipe, which a background child may hold open for ever.
type output struct {
	childEnd *os.File
	ourEnd   *os.File
	copied   chan struct{}
}

func newOutput(to io.Writer) (*output, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return copyOutput(w, r, to), nil
}

func copyOutput(childEnd, ourEnd *os.File, to io.Writer) *output {
	o := &output{childEnd: childEnd, ourEnd: ourEnd, copied: make(chan struct{})}
	go o.pump(to)
	return o
}

// finish returns once all that the exited command wrote has been copied.
func (o *output) finish() {
	_ = o.childEnd.Close()
	_ = o.ourEnd.SetReadDeadline(time.Now())
	<-o.copied
	// A background child would die of SIGPIPE if the pipe lost its reader.
	_ = o.ourEnd.SetReadDeadline(time.Time{})
	go func() {
		defer o.ourEnd.Close()
		_, _ = io.Copy(io.Discard, o.ourEnd)
	}()
}

// pump ignores write errors: a writer fails when the caller has left, and that
// kills the command anyway.
func (o *output) pump(to io.Writer) {
	defer close(o.copied)
	buf := make([]byte, 32<<10)
	for {
		n, err := o.ourEnd.Read(buf)
		if err != nil {
			break
		}
		_, _ = to.Write(buf[:n])
	}
	// The bound stops a chatty background child from keeping us here.
	for left := pipeCapacity; left > 0; {
		n := o.readBuffered(buf)
		if n <= 0 {
			return
		}
		_, _ = to.Write(buf[:n])
		left -= n
	}
}

// readBuffered reads what the pipe already holds, without waiting for more.
func (o *output) readBuffered(buf []byte) (n int) {
	if raw, err := o.ourEnd.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buf) })
	}
	return n
}
