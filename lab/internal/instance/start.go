package instance

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/paddock-sandbox/paddock/lab/internal/cgroup"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
)

// Start boots the control plane afresh, with no nodes. If that fails, it leaves only the logs.
func (l *Lab) Start(ctx context.Context, programs string, cni node.CNI, plainRunsc bool) error {
	if err := l.Remove(ctx); err != nil {
		return err
	}
	l.Node.Programs, l.Node.CNI, l.Node.PlainRunsc = programs, cni, plainRunsc
	err := l.launchControlPlane()
	if err == nil {
		err = l.awaitReady(ctx)
	}
	if err != nil {
		return errors.Join(err, l.haltAll(context.WithoutCancel(ctx)))
	}
	return nil
}

func (l *Lab) launchControlPlane() (err error) {
	if l.Cgroups, err = cgroup.Plan(l.id()); err != nil {
		return err
	}
	socket, err := l.listen()
	if err != nil {
		return err
	}
	defer socket.Close()
	return l.launch(&l.Machine, socket)
}

// launch starts a machine, which must already be in the lab's record.
func (l *Lab) launch(m *Machine, apiSocket *os.File) error {
	if err := os.MkdirAll(filepath.Dir(m.bootLog()), 0o700); err != nil {
		return err
	}
	m.Node.Cgroups = cgroup.Below(l.Cgroups, m.Name())
	// Save the cgroups' paths before creating them, so that `lab down` finds them even if a later step fails.
	if err := l.save(); err != nil {
		return err
	}
	if err := cgroup.Create(slices.Concat(l.Cgroups, m.Node.Cgroups)); err != nil {
		return err
	}
	if err := m.start(apiSocket); err != nil {
		return err
	}
	return l.save()
}

// listen opens the API server's listening socket, on a free port of the host's loopback interface.
func (l *Lab) listen() (*os.File, error) {
	probe, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	probe.Close()
	// Bind again with the explicit port number. Linux frees an automatically chosen port when the socket is shut down,
	// which happens whenever the API server is stopped.
	listener, err := net.ListenTCP("tcp4", probe.Addr().(*net.TCPAddr))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	l.Address = listener.Addr().String()
	return listener.File()
}

var serverLine = regexp.MustCompile(`server: \S+`)

// Publish writes the kubeconfig and links the tools and the state into the checkout.
func (l *Lab) Publish() error {
	if err := os.MkdirAll(filepath.Join(l.Dir, "bin"), 0o755); err != nil {
		return err
	}
	for link, target := range map[string]string{
		l.stateLink():                          l.Node.State,
		filepath.Join(l.Dir, "bin", "kubectl"): filepath.Join(l.Node.Programs, "kubectl"),
		filepath.Join(l.Dir, "bin", "helm"):    filepath.Join(l.Node.Programs, "helm"),
	} {
		if current, _ := os.Readlink(link); current == target {
			continue
		}
		if err := errors.Join(os.RemoveAll(link), os.Symlink(target, link)); err != nil {
			return err
		}
	}
	// Copy the CA certificate instead of linking to it, because only root can read the state directory.
	authority, authorityErr := os.ReadFile(l.Node.CertificateFile())
	config, err := os.ReadFile(l.Node.Kubeconfig())
	if err := errors.Join(err, authorityErr, os.WriteFile(filepath.Join(l.Dir, "ca.crt"), authority, 0o644)); err != nil {
		return err
	}
	config = serverLine.ReplaceAllLiteral(config, []byte("server: https://"+l.Address))
	if err := os.WriteFile(l.Kubeconfig()+".new", config, 0o600); err != nil {
		return err
	}
	return os.Rename(l.Kubeconfig()+".new", l.Kubeconfig())
}
