//go:build unix

package sleepwire

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// Ring does nothing if nobody listens.
func (b Bell) Ring() {
	if pipe, err := os.OpenFile(string(b), os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, _ = pipe.Write([]byte{0})
		_ = pipe.Close()
	}
}

// Await returns once done is true. It asks at each ring, and at least once a second.
func (b Bell) Await(done func() bool) error {
	if err := syscall.Mkfifo(string(b), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Being a writer too keeps a read from ending each time that node closes the pipe.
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
