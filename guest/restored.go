package guest

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/egresswire"
	"github.com/paddock-sandbox/paddock/internal/fence"
)

// specEnviron is where gVisor shows the environment of the pod that the sandbox is in now.
const specEnviron = "/proc/gvisor/spec_environ"

// restoreAware notices that the sandbox has been restored into another pod. No connection
// survives a restore, so looking at each new one leaves no moment in which a request gets by.
type restoreAware struct {
	net.Listener
	path  string
	seen  []byte
	fence fence.Check
}

// noticeRestores returns listener itself on a runtime that has no file at path.
func noticeRestores(listener net.Listener, path string, check fence.Check) net.Listener {
	seen, err := os.ReadFile(path)
	if err != nil {
		return listener
	}
	return &restoreAware{listener, path, seen, check}
}

func (l *restoreAware) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if now, err := os.ReadFile(l.path); err == nil && !bytes.Equal(now, l.seen) {
		if err := l.moveIn(now); err != nil {
			_ = conn.Close()
			return nil, err
		}
	}
	return conn, nil
}

// moveIn gives later commands the new pod's environment, and proves its fence.
func (l *restoreAware) moveIn(environ []byte) error {
	for entry := range strings.SplitSeq(string(environ), "\x00") {
		if name, value, ok := strings.Cut(entry, "="); ok {
			_ = os.Setenv(name, value) // It fails only for a name that no process could have.
		}
	}
	if l.fence.Egress.IsValid() {
		l.fence.PodUID = os.Getenv(egresswire.EnvPodUID)
		if err := l.fence.Await(context.Background(), fence.Timeout); err != nil {
			return fmt.Errorf("the fence check failed after a restore: %v", err) //nolint:errorlint // net/http would retry an error that calls itself temporary.
		}
	}
	l.seen = environ
	return nil
}
