package node

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/lab/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

const bootTimeout = 5 * time.Minute

// boot starts a node or the control plane, and returns when any of its programs ends.
func boot(c Config) error {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	n := &node{Config: c, ctx: ctx, stop: stop}
	roleSteps := n.nodeSteps
	if c.isControlPlane() {
		roleSteps = n.controlPlaneSteps
	} else if c.Emulated() {
		roleSteps = n.emulatedSteps
	}
	steps := append([]func() error{
		c.mountFileSystems, mountSys, c.writeConfigFiles, c.showHosts,
		func() error { return syscall.Sethostname([]byte(c.Name())) },
		// This sysctl belongs to the network namespace, so it does not affect the host.
		func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) },
	}, roleSteps()...)
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	if err := writeFile(n.ReadyFile(), nil); err != nil {
		return err
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

func (n *node) controlPlaneSteps() []func() error {
	syscall.CloseOnExec(apiSocketFD)
	server := &apiServer{node: n, socket: os.NewFile(apiSocketFD, "API socket")}
	return []func() error{
		n.connectOutside, n.serveOutside, n.issueCertificate, n.startRegistry, n.issueCredentials, n.startStore, n.startEtcd,
		server.start, server.serveSwitch, n.createClusterObjects, n.startControllers, n.startVolumes,
		func() error { return n.await("/api/v1/namespaces/default/serviceaccounts/default") },
	}
}

func (n *node) nodeSteps() []func() error {
	return []func() error{
		func() error { return maskSysctls(kubeletSysctls) },
		n.awaitUplink, n.connectUplink, n.relayToPods, n.issueKubeletCredentials, n.startKubelet, n.startPodNetwork,
	}
}

type node struct {
	Config
	ctx  context.Context
	stop context.CancelCauseFunc
	api  *kubeapi.Client
}

// run runs a program to its end.
func (n *node) run(program string, args ...string) error {
	return run.Quiet(exec.Command(program, args...))
}

// start runs a program in the background. If the program exits, the whole node stops, because a half-working node would
// give misleading test results.
func (n *node) start(program string, args ...string) error {
	_, err := n.startCommand(program, exec.Command(program, args...))
	return err
}

// startCommand is like start, and also returns a function that kills the program without stopping the node.
func (n *node) startCommand(program string, cmd *exec.Cmd) (kill func(), err error) {
	log, err := os.OpenFile(n.Log(program), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var killed atomic.Bool
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait()
		if !killed.Load() {
			n.stop(fmt.Errorf("%s ended (%s); see %s", program, cmd.ProcessState, n.Log(program)))
		}
	}()
	return func() {
		killed.Store(true)
		_ = cmd.Process.Kill()
		<-ended
	}, nil
}

// await waits until the API server answers for path.
func (n *node) await(path string) error {
	return run.Until(n.ctx, bootTimeout, func() error { return n.api.Do(n.ctx, http.MethodGet, path, nil) })
}
