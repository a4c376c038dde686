package node

import (
	"errors"
	"os"
)

// This file holds the whole choice of CNI plugin, Service proxy and NetworkPolicy enforcer.

// installCNI runs before the container runtime starts, so the node is Ready when it registers.
func (n *node) installCNI() error {
	config, err := os.ReadFile(n.config("bridge.conflist"))
	if err != nil {
		return err
	}
	return errors.Join(
		writeFile(n.path("cni", "10-lab.conflist"), config),
		// Policies and Services must also see traffic between pods on the bridge. The setting is per namespace.
		os.WriteFile("/proc/sys/net/bridge/bridge-nf-call-iptables", []byte("1"), 0),
	)
}

// startPodNetwork runs once the node has registered.
func (n *node) startPodNetwork() error {
	return errors.Join(
		n.start("kube-proxy", "--kubeconfig="+n.Kubeconfig(), "--cluster-cidr="+podCIDR,
			"--conntrack-max-per-core=0", "--oom-score-adj=0"),
		n.start("kube-router", "--kubeconfig="+n.Kubeconfig(), "--hostname-override="+nodeName,
			"--run-firewall", "--run-router=false", "--run-service-proxy=false", "--enable-cni=false",
			"--health-port=0", "--service-cluster-ip-range="+serviceCIDR),
	)
}
