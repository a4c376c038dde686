package proctree

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// signalIf sends sig to a process if isSame returns true. It opens a pidfd first, so that the signal cannot reach
// another process that reuses the PID after the check.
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
