package fencecheck

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

const pollInterval = 5 * time.Millisecond

// rejections are the errors from connect that mean that the network blocked the connection.
var rejections = []syscall.Errno{
	syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EACCES, syscall.EPERM, syscall.ETIMEDOUT,
}

// knock is one non-blocking connection attempt. It reads the result from the socket directly, because in a process that
// is short of CPU, net.Dialer can report a timeout for a connection that succeeded or was never started.
type knock struct {
	fd int
	// outcome is nil while there has been no reply, and ErrOpen once connected.
	outcome error
}

func startKnock(to netip.AddrPort) *knock {
	family, address := syscall.AF_INET6, syscall.Sockaddr(&syscall.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())})
	if to.Addr().Is4() {
		family, address = syscall.AF_INET, &syscall.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
	if err != nil {
		return &knock{fd: -1, outcome: unusable(err)}
	}
	if err := syscall.SetNonblock(fd, true); err != nil {
		return &knock{fd: fd, outcome: unusable(err)}
	}
	if err := syscall.Connect(fd, address); !errors.Is(err, syscall.EINPROGRESS) && !errors.Is(err, syscall.EINTR) {
		return &knock{fd: fd, outcome: outcomeOf(err)}
	}
	return &knock{fd: fd}
}

var errRejected = errors.New("rejected")

func outcomeOf(err error) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil || errno == syscall.ECONNRESET || errno == syscall.EPIPE:
		return ErrOpen
	case slices.Contains(rejections, errno):
		return errRejected
	}
	return unusable(err)
}

func unusable(err error) error {
	return fmt.Errorf("the canary cannot be tried (%w). Check that the pod's seccomp profile and limits allow TCP sockets", err)
}

func (k *knock) poll() error {
	if k.outcome != nil {
		return k.outcome
	}
	if _, err := syscall.Getpeername(k.fd); err == nil {
		k.outcome = ErrOpen
	} else if code, err := syscall.GetsockoptInt(k.fd, syscall.SOL_SOCKET, syscall.SO_ERROR); err != nil {
		k.outcome = unusable(err)
	} else if code != 0 {
		k.outcome = outcomeOf(syscall.Errno(code))
	}
	return k.outcome
}

func (k *knock) close() {
	if k.fd >= 0 {
		_ = syscall.Close(k.fd)
	}
}

// settle waits for the results of the attempts. It returns nil once all of them have been rejected, or if none has
// connected within the duration silence. It returns ErrOpen as soon as one connects.
func settle(knocks []*knock, silence time.Duration) error {
	for deadline := time.Now().Add(silence); ; time.Sleep(pollInterval) {
		// The clock is read first, so that the last look at the sockets comes after the deadline.
		over, waiting := !time.Now().Before(deadline), false
		for _, k := range knocks {
			if outcome := k.poll(); outcome == nil {
				waiting = true
			} else if !errors.Is(outcome, errRejected) {
				return outcome
			}
		}
		if over || !waiting {
			return nil
		}
	}
}
