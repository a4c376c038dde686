//go:build unix

package sleepwire

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// Ring wakes a process that is waiting in Await. It does nothing if there is none.
func (b Bell) Ring() {
	if pipe, err := os.OpenFile(string(b), os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, _ = pipe.Write([]byte{0})
		_ = pipe.Close()
	}
}

// Await blocks until done returns true. It calls done after each Ring, and at least once a second.
func (b Bell) Await(done func() bool) error {
	if err := syscall.Mkfifo(string(b), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Open the pipe for writing too. Otherwise reads would return EOF each time the node agent closed its end.
	pipe, err := os.OpenFile(string(b), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer pipe.Close()
	for !done() {
		if err := pipe.SetReadDeadline(time.Now().Add(time.Second)); err != nil {
			return err
		}
		_, _ = pipe.Read(make([]byte, 64)) // It ends with a ring or with the deadline.
	}
	return nil
}
