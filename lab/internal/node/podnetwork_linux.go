package node

import (
	"errors"
	"os"
)

// This file decides which CNI plugin, Service proxy and NetworkPolicy enforcer a node runs.

// installCNI runs before the container runtime starts, so a node with the bridge is Ready when it registers.
func (n *node) installCNI() error {
	if n.CNI == Cilium {
		return os.MkdirAll(n.path("cni"), 0o755)
	}
	return errors.Join(
		n.installCNIConfig(n.config("bridge.conflist")),
		// Pass traffic between pods on the bridge through iptables, so that NetworkPolicies and Services apply to it.
		// This sysctl belongs to the network namespace, so it does not affect the host.
		os.WriteFile("/proc/sys/net/bridge/bridge-nf-call-iptables", []byte("1"), 0),
	)
}

func (n *node) installCNIConfig(source string) error {
	return copyFile(source, n.path("cni", "10-lab.conflist"))
}

// startPodNetwork runs once the node has registered.
func (n *node) startPodNetwork() error {
	if n.CNI == Cilium {
		return n.startCilium()
	}
	return errors.Join(
		n.start("kube-proxy", "--kubeconfig="+n.Kubeconfig(), "--cluster-cidr="+clusterCIDR,
			"--conntrack-max-per-core=0", "--oom-score-adj=0"),
		n.start("kube-router", "--kubeconfig="+n.Kubeconfig(), "--hostname-override="+n.Name(), "--service-cluster-ip-range="+serviceCIDR),
	)
}

// podRangeFlags returns the flags that make the controller manager set each Node's podCIDR, which Cilium reads.
func (n *node) podRangeFlags() []string {
	if n.CNI != Cilium {
		return nil
	}
	return []string{"--allocate-node-cidrs", "--cluster-cidr=" + clusterCIDR, "--node-cidr-mask-size=22"}
}
