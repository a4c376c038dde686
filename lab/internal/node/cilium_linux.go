package node

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/lab/internal/programs"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// ciliumSysctls are machine-wide settings that Cilium's agent writes, so they are masked to protect the host. The first
// could not be undone without a reboot.
var ciliumSysctls = map[string]string{
	"kernel/unprivileged_bpf_disabled": "1",
	"kernel/timer_migration":           "0",
}

// ciliumCNIConfig is written by the agent once it is ready.
const ciliumCNIConfig = "/run/cilium/05-cilium.conflist"

// startCilium runs the agent alone, without Cilium's operator, Envoy or Hubble. It also stands in for kube-proxy.
func (n *node) startCilium() error {
	if err := errors.Join(
		maskSysctls(ciliumSysctls),
		mountAll(mount{source: "bpffs", target: "/sys/fs/bpf", fstype: "bpf"}),
		os.CopyFS("/var/lib/cilium/bpf", os.DirFS(filepath.Join(n.Programs, programs.CiliumBPF))),
		n.run("kubectl", "create", "--validate=false", "--recursive", "--filename="+filepath.Join(n.Programs, programs.CiliumCRDs)+"/"),
		os.Setenv("K8S_NODE_NAME", n.Name()),
	); err != nil {
		return err
	}
	if err := n.start("cilium-agent",
		"--k8s-kubeconfig-path="+n.Kubeconfig(), "--k8s-namespace=kube-system",
		"--identity-allocation-mode=crd", "--ipam=kubernetes", "--enable-ipv6=false",
		"--routing-mode=native", "--ipv4-native-routing-cidr="+clusterCIDR, "--devices="+uplink,
		// The agent mounts the cgroup root itself. In the node's cgroup namespace, that is the lab's own cgroup.
		"--bpf-root=/sys/fs/bpf", "--cgroup-root=/run/cilium/cgroupv2", "--preallocate-bpf-maps=false",
		"--enable-health-checking=false", "--enable-endpoint-health-checking=false", "--enable-gops=false",
		"--enable-well-known-identities=false", "--dnsproxy-enable-transparent-mode",
		"--external-envoy-proxy", "--disable-envoy-version-check", "--write-cni-conf-when-ready="+ciliumCNIConfig,
		// The settings that docs/cilium.md asks for.
		"--kube-proxy-replacement", "--bpf-lb-sock-hostns-only",
		`--labels=!agents\.x-k8s\.io/`, `--labels=!([^/]*\.)?sandbox\.users\.io/`,
	); err != nil {
		return err
	}
	// Copy the agent's CNI config into place. The agent creates it with a rename, which containerd would not notice.
	return run.Until(n.ctx, bootTimeout, func() error { return n.installCNIConfig(ciliumCNIConfig) })
}
