package proctree

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// ReadFile reads a small file of /proc or /sys in three system calls, where os.ReadFile makes about ten.
// On a busy gVisor each can wait for a processor, while memory runs out.
func ReadFile(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	for text := make([]byte, 0, 2048); ; text = slices.Grow(text, cap(text)) {
		n, err := unix.Read(fd, text[len(text):cap(text)])
		for errors.Is(err, unix.EINTR) {
			n, err = unix.Read(fd, text[len(text):cap(text)])
		}
		if err != nil {
			return "", err
		}
		// These files are made whole before they are read, so a short read is the end.
		if text = text[:len(text)+n]; len(text) < cap(text) {
			return string(text), nil
		}
	}
}
