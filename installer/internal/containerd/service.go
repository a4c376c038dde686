package containerd

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// restartTimeout limits one restart of containerd. A failed restart and its rollback together stay under the five
// minutes after which Kubernetes evicts the pods of a node that is not ready.
const restartTimeout = 2 * time.Minute

// Service is a running containerd.
type Service struct{ unit, socket string }

// Find returns the node's containerd, whether or not it works at the moment.
func Find(ctx context.Context, s Settings) (Service, error) {
	units, socket := []string{"containerd"}, "/run/containerd/containerd.sock"
	if s.isK3s() {
		units, socket = []string{"k3s", "k3s-agent"}, "/run/k3s/containerd/containerd.sock"
	}
	if s.Unit != "" {
		units = []string{s.Unit}
	}
	for _, unit := range units {
		properties, err := systemctl(ctx, "show", "--property=LoadState,KillMode", "--", unit)
		switch {
		case err != nil:
			return Service{}, fmt.Errorf("the installer needs a node with systemd: %w", err)
		case !strings.Contains(properties, "LoadState=loaded"):
		case !strings.Contains(properties, "KillMode=process"):
			return Service{}, fmt.Errorf("restarting the unit %s would end the node's containers; give it KillMode=process", unit)
		default:
			return Service{unit, cmp.Or(s.Socket, socket)}, nil
		}
	}
	return Service{}, fmt.Errorf("systemd has no unit %s; set global.installer.containerd.unit", strings.Join(units, " or "))
}

// Check calls the CRI Status method, as the kubelet does. The systemd unit's state is not enough, because containerd
// keeps running when its CRI plugin rejects the config.
func (s Service) Check(ctx context.Context) error {
	conn, err := grpc.NewClient("unix://"+s.socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	return conn.Invoke(ctx, "/runtime.v1.RuntimeService/Status", &emptypb.Empty{}, &emptypb.Empty{})
}

// Restart restarts containerd and waits until it serves the kubelet again. If it does not, the error ends with the last
// matching error line from containerd's log.
func (s Service) Restart(ctx context.Context) error {
	began := time.Now()
	err := s.restart(ctx)
	if err == nil {
		return nil
	}
	complaints, _ := exec.CommandContext(ctx, "journalctl", "--unit="+s.unit, "--since=@"+fmt.Sprint(began.Unix()), "--output=cat",
		"--grep=failed to load|invalid|TOML", "--lines=1").Output()
	return fmt.Errorf("%s did not come back: %w. %s", s.unit, err, strings.TrimSpace(string(complaints)))
}

func (s Service) restart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, restartTimeout)
	defer cancel()
	// Reset the unit's failure count, because systemd refuses to start a unit that has recently failed too often.
	_, _ = systemctl(ctx, "reset-failed", "--", s.unit)
	if _, err := systemctl(ctx, "restart", "--", s.unit); err != nil {
		return err
	}
	for {
		if err := s.Check(ctx); err == nil || status.Code(err) == codes.Unimplemented || ctx.Err() != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond)
	}
}

func systemctl(ctx context.Context, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("systemctl %s: %w: %.200s", args[0], err, strings.TrimSpace(string(output)))
	}
	return string(output), nil
}
