package guest

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"

	"github.com/paddock-sandbox/paddock/internal/runtime/fencecheck"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// specEnviron is where gVisor shows the environment of the pod that the sandbox is in now.
const specEnviron = "/proc/gvisor/spec_environ"

// restoreWatch detects that the sandbox has been restored into another pod. No connection survives a restore, so
// checking on each new connection guarantees that no request is served before the restore is noticed.
type restoreWatch struct {
	path  string
	fence fencecheck.Check
	// movedIn is called once the new pod's fence is proved.
	movedIn func()

	mu sync.Mutex
	// adopted is the environment that the guest has, or nil on a runtime that has no file at path.
	adopted []byte

	proving sync.Mutex
	settled []byte
}

func watchRestores(path string, check fencecheck.Check, movedIn func()) *restoreWatch {
	seen, _ := os.ReadFile(path)
	return &restoreWatch{path: path, fence: check, movedIn: movedIn, adopted: seen, settled: seen}
}

// adopt copies the current pod's environment into the guest, so that later commands inherit it, and returns it.
func (w *restoreWatch) adopt() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.adopted == nil {
		return nil
	}
	if now, err := os.ReadFile(w.path); err == nil && !bytes.Equal(now, w.adopted) {
		for entry := range strings.SplitSeq(string(now), "\x00") {
			if name, value, ok := strings.Cut(entry, "="); ok {
				_ = os.Setenv(name, value) // It fails only for a name that no process could have.
			}
		}
		w.adopted = now
	}
	return w.adopted
}

// settle calls adopt and, if the pod has changed, checks the new pod's fence and calls movedIn.
func (w *restoreWatch) settle() error {
	w.proving.Lock()
	defer w.proving.Unlock()
	environ := w.adopt()
	if bytes.Equal(environ, w.settled) {
		return nil
	}
	if w.fence.Egress.IsValid() {
		w.fence.PodUID = os.Getenv(egresswire.EnvPodUID)
		if err := w.fence.Await(context.Background(), fencecheck.Timeout); err != nil {
			return fmt.Errorf("the fence check failed after a restore: %v", err) //nolint:errorlint // net/http would retry an error that calls itself temporary.
		}
	}
	w.settled = environ
	w.movedIn()
	return nil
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
