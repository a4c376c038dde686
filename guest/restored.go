package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/internal/runtime/fencecheck"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// specEnviron is where gVisor shows the environment of the pod that the sandbox is in now.
const specEnviron = "/proc/gvisor/spec_environ"

var errStopped = errors.New("the guest was told to stop during the fence check")

// restoreWatch detects that the sandbox has been restored into another pod. The router never uses a connection to one
// pod for another, so checking on each new connection means that no request is served before the restore is noticed.
type restoreWatch struct {
	path string
	// stopped is closed once the guest has been told to stop.
	stopped <-chan struct{}
	// movedIn is called once the new pod's fence is proved.
	movedIn func()

	mu sync.Mutex
	// adopted is the environment that the guest has, or nil on a runtime that has no file at path.
	adopted []byte

	proving sync.Mutex
	settled []byte
}

func watchRestores(path string, stopped <-chan struct{}, movedIn func()) *restoreWatch {
	seen, _ := os.ReadFile(path)
	return &restoreWatch{path: path, stopped: stopped, movedIn: movedIn, adopted: seen, settled: seen}
}

// adopt copies the current pod's environment into the guest, so that later commands inherit it, and returns it.
func (w *restoreWatch) adopt() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.adopted == nil {
		return nil
	}
	if now, err := os.ReadFile(w.path); err == nil && !bytes.Equal(now, w.adopted) {
		for name, value := range parseEnviron(now) {
			_ = os.Setenv(name, value) // It fails only for a name that no process could have.
		}
		w.adopted = now
	}
	return w.adopted
}

func parseEnviron(environ []byte) map[string]string {
	values := map[string]string{}
	for entry := range strings.SplitSeq(string(environ), "\x00") {
		if name, value, ok := strings.Cut(entry, "="); ok {
			values[name] = value
		}
	}
	return values
}

// settle calls adopt and, if the pod has changed, checks the new pod's fence and calls movedIn.
//
// An error ends the guest, which costs the sandbox its memory. So settle gives up only on a fence that it has seen to be
// open, and keeps trying while egress is down or refuses a pod that is being deleted. That is safe, because the node has
// proved this pod's fence before the restore.
func (w *restoreWatch) settle() error {
	w.proving.Lock()
	defer w.proving.Unlock()
	for environ := w.adopt(); !bytes.Equal(environ, w.settled); environ = w.adopt() {
		switch err := w.checkFence(environ); {
		case w.hasLeft(environ):
			// The memory was saved during the check, so its result says nothing about the pod that the sandbox is in now.
		case err == nil:
			w.settled = environ
			w.movedIn()
		case errors.Is(err, fencecheck.ErrOpen):
			return fmt.Errorf("the fence check failed after a restore: %w", err)
		case errors.Is(err, errStopped):
			return err
		default:
			slog.Warn("the fence check has not passed since the restore, so the guest tries again", "error", err)
		}
	}
	return nil
}

func (w *restoreWatch) hasLeft(environ []byte) bool { return !bytes.Equal(environ, w.adopt()) }

// checkFence checks the fence of the pod that has the given environment, unless the check is off for that pod. It ends
// early if the sandbox leaves the pod, or if the guest is told to stop.
func (w *restoreWatch) checkFence(environ []byte) error {
	values := parseEnviron(environ)
	egress, _ := netip.ParseAddr(values[egresswire.EnvFenceCheck])
	if !egress.IsValid() {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- fencecheck.New(egress, values[egresswire.EnvPodUID]).Await(ctx, fencecheck.Timeout) }()
	for !w.hasLeft(environ) {
		select {
		case err := <-result:
			return err
		case <-w.stopped:
			return errStopped
		case <-time.After(restoreInterval):
		}
	}
	return errors.New("the sandbox has moved to another pod")
}

// adopting and settling wrap a listener, so that adopt or settle comes before each connection.
func (w *restoreWatch) adopting(listener net.Listener) net.Listener {
	return checkedListener{listener, func() error { w.adopt(); return nil }}
}

func (w *restoreWatch) settling(listener net.Listener) net.Listener {
	return checkedListener{listener, w.settle}
}

// checkedListener hands over a connection only after check has passed.
type checkedListener struct {
	net.Listener
	check func() error
}

func (l checkedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if err := l.check(); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
