package proctree

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// ReadFile reads a small file in /proc or /sys with three system calls, where os.ReadFile makes about ten. On a busy
// gVisor sandbox, each call can wait for a CPU, and the memory guard must measure before memory runs out.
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
		// The kernel generates these files in full before the read, so a short read means the end of the file.
		if text = text[:len(text)+n]; len(text) < cap(text) {
			return string(text), nil
		}
	}
}
