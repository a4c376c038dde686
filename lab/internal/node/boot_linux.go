package node

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/lab/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
	"github.com/paddock-sandbox/paddock/lab/internal/volumes"
)

const bootTimeout = 5 * time.Minute

// boot starts the node and returns when any of its programs ends.
func boot(c Config, listener *os.File) error {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	n := &node{Config: c, ctx: ctx, stop: stop}
	for _, step := range []func() error{
		func() error { return forwardAPI(listener) },
		c.mountFileSystems, mountSys,
		func() error { return maskSysctls(kubeletSysctls) },
		func() error { return syscall.Sethostname([]byte(nodeName)) },
		c.writeConfigFiles, n.connectLinks, serveOutside, n.startStore, n.issueCredentials,
		n.startAPIServer, n.startControllers, n.startKubelet, n.startPodNetwork, n.startVolumes, n.announceReady,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return context.Cause(ctx)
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

// start runs a program for as long as the node lives. A half-working cluster would mislead, so its end stops the node.
func (n *node) start(program string, args ...string) error {
	return n.startCommand(program, exec.Command(program, args...))
}

func (n *node) startCommand(program string, cmd *exec.Cmd) error {
	log, err := os.Create(n.Log(program))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait()
		n.stop(fmt.Errorf("%s ended (%s); see %s", program, cmd.ProcessState, n.Log(program)))
	}()
	return nil
}

// await waits until the API server answers for path.
func (n *node) await(path string) error {
	return run.Until(n.ctx, bootTimeout, func() error { return n.api.Do(n.ctx, http.MethodGet, path, nil) })
}

func (n *node) issueCredentials() error {
	config := "--config=" + n.config("kubeadm.yaml")
	if err := n.run("kubeadm", "init", "phase", "certs", "all", config); err != nil {
		return err
	}
	if err := n.run("kubeadm", "init", "phase", "kubeconfig", "all", config, "--kubeconfig-dir="+n.State); err != nil {
		return err
	}
	var err error
	n.api, err = kubeapi.New(n.Kubeconfig())
	return err
}

func (n *node) startVolumes() error {
	go volumes.Provisioner{API: n.api, Node: nodeName, Dir: "/var/lib/volumes"}.Run(n.ctx)
	return nil
}

func (n *node) announceReady() error {
	if err := n.await("/api/v1/namespaces/default/serviceaccounts/default"); err != nil {
		return err
	}
	return writeFile(n.ReadyFile(), nil)
}
