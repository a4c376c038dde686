package proctree

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// signalIf takes hold of the process before it asks isSame, so that the number cannot pass to another in between.
func signalIf(pid int, sig syscall.Signal, isSame func() bool) error {
	fd, err := unix.PidfdOpen(pid, 0)
	held := err == nil // Some kernels and seccomp profiles lack the call.
	if held {
		defer unix.Close(fd)
	}
	if !isSame() {
		return nil
	}
	if held {
		err = unix.PidfdSendSignal(fd, sig, nil, 0)
	}
	if !held || errors.Is(err, unix.ENOSYS) {
		err = unix.Kill(pid, sig)
	}
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	return err
}
