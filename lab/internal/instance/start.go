package instance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/paddock-sandbox/paddock/lab/internal/cgroup"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// Start boots the lab afresh. If that fails, it leaves only the logs.
func (l *Lab) Start(ctx context.Context, programs string, cni node.CNI) error {
	if err := l.Remove(ctx); err != nil {
		return err
	}
	l.Node.Programs, l.Node.CNI = programs, cni
	err := l.launch()
	if err == nil {
		err = l.awaitReady(ctx)
	}
	if err != nil {
		return errors.Join(err, l.halt(context.WithoutCancel(ctx)))
	}
	return nil
}

func (l *Lab) launch() (err error) {
	if err := os.MkdirAll(filepath.Dir(l.Node.Log("node")), 0o700); err != nil {
		return err
	}
	if l.Node.Cgroups, err = cgroup.Plan(l.id()); err != nil {
		return err
	}
	// Recorded before they exist, so that they are found whatever fails next.
	if err := l.save(); err != nil {
		return err
	}
	if err := cgroup.Create(l.Node.Cgroups); err != nil {
		return err
	}
	socket, err := l.listen()
	if err != nil {
		return err
	}
	defer socket.Close()
	log, err := os.Create(l.Node.Log("node"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, err := l.Node.Command(socket)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("create the node's namespaces: %w", err)
	}
	l.PID, l.Started = cmd.Process.Pid, startTime(cmd.Process.Pid)
	return l.save()
}

// listen takes a free port on the host's loopback.
func (l *Lab) listen() (*os.File, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	l.Address = listener.Addr().String()
	return listener.File()
}

func (l *Lab) awaitReady(ctx context.Context) error {
	err := run.Until(ctx, 10*time.Minute, func() error {
		if l.alive() && !l.Running() {
			return errors.New("the node is still booting")
		}
		return nil
	})
	if err != nil || l.Running() {
		return err
	}
	log, _ := os.ReadFile(l.Node.Log("node"))
	return fmt.Errorf("the node did not boot:\n%s", log)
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
	config, err := os.ReadFile(l.Node.Kubeconfig())
	if err != nil {
		return err
	}
	config = serverLine.ReplaceAllLiteral(config, []byte("server: https://"+l.Address))
	if err := os.WriteFile(l.Kubeconfig()+".new", config, 0o600); err != nil {
		return err
	}
	return os.Rename(l.Kubeconfig()+".new", l.Kubeconfig())
}
