package process

import (
	"io"
	"os"
	"syscall"
	"time"
)

// pipeCapacity is the most that a pipe can hold, however its writer resizes it.
const pipeCapacity = 1 << 20

// output copies one of a command's streams to a writer. It cannot wait for EOF, because a background child may hold the
// pipe open for ever.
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
	// Keep draining the pipe, because a background child would die of SIGPIPE if it had no reader.
	_ = o.ourEnd.SetReadDeadline(time.Time{})
	go func() {
		defer o.ourEnd.Close()
		_, _ = io.Copy(io.Discard, o.ourEnd)
	}()
}

// pump copies the pipe to the writer. It ignores write errors, because a writer fails only when the caller has
// disconnected, and that kills the command anyway.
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
	// Copy what is left in the pipe, up to its capacity. Without that limit, a background child that keeps writing
	// would keep this loop running.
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
