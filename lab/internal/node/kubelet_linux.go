package node

import (
	"errors"

	"github.com/paddock-sandbox/paddock/lab/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

func (n *node) issueKubeletCredentials() (err error) {
	if n.api, err = kubeapi.New(n.Kubeconfig()); err != nil {
		return err
	}
	return n.run("kubeadm", "init", "phase", "kubeconfig", "kubelet",
		"--config="+n.config("kubeadm.yaml"), "--kubeconfig-dir="+n.Dir())
}

func (n *node) startKubelet() error {
	if err := errors.Join(
		n.installCNI(), copyFile(n.config("registry.toml"), n.path("registries", RegistryHost, "hosts.toml")),
		n.start("containerd", "--config="+n.config("containerd.toml")),
	); err != nil {
		return err
	}
	// The kubelet ends if the runtime is not there yet.
	if err := run.Until(n.ctx, bootTimeout, func() error { return n.run("ctr", "version") }); err != nil {
		return err
	}
	if err := n.start("kubelet",
		"--config="+n.config("kubelet.yaml"), "--kubeconfig="+n.path("kubelet.conf"), "--node-ip="+n.ip(),
	); err != nil {
		return err
	}
	return n.await("/api/v1/nodes/" + n.Name())
}
