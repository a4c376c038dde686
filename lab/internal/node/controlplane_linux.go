package node

import (
	"errors"
	"os"
	"slices"

	"github.com/paddock-sandbox/paddock/lab/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/lab/internal/volumes"
)

const (
	etcdURL     = "http://127.0.0.1:2379"
	tokenIssuer = "https://kubernetes.default.svc.cluster.local"
)

// These are shorter than Kubernetes' defaults, so that a test need not wait six minutes for a dead node's pods.
const (
	// nodeGrace is how long a node may be silent before it is marked as not ready. A kubelet reports every 10 seconds.
	nodeGrace = "30s"
	// tolerationSeconds is how much longer its pods stay before they are evicted.
	tolerationSeconds = "30"
)

func (n *node) issueCredentials() (err error) {
	config := "--config=" + n.config("kubeadm.yaml")
	if err := n.run("kubeadm", "init", "phase", "certs", "all", config); err != nil {
		return err
	}
	if err := n.run("kubeadm", "init", "phase", "kubeconfig", "super-admin", config, "--kubeconfig-dir="+n.State); err != nil {
		return err
	}
	n.api, err = kubeapi.New(n.Kubeconfig())
	return err
}

func (n *node) startEtcd() error {
	dir := n.path("etcd")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := mountAll(mount{source: "tmpfs", target: dir, fstype: "tmpfs", options: "mode=700"}); err != nil {
		return err
	}
	return n.start("etcd", "--data-dir="+dir, "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL)
}

func (n *node) apiServerFlags() []string {
	pki := n.shared("pki") + "/"
	return []string{
		"--etcd-servers=" + etcdURL,
		"--advertise-address=" + controlPlaneIP,
		"--service-cluster-ip-range=" + serviceCIDR,
		"--authorization-mode=Node,RBAC",
		// OwnerReferencesPermissionEnforcement requires extra permissions to set an object's owner. It is enabled
		// because OpenShift enables it.
		"--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
		"--allow-privileged",
		"--default-not-ready-toleration-seconds=" + tolerationSeconds,
		"--default-unreachable-toleration-seconds=" + tolerationSeconds,
		// The conformance suite's self-test uses MutatingAdmissionPolicies to break the cluster on purpose.
		"--feature-gates=ImageVolume=true,MutatingAdmissionPolicy=true",
		"--runtime-config=admissionregistration.k8s.io/v1beta1=true",
		"--client-ca-file=" + pki + "ca.crt",
		"--tls-cert-file=" + pki + "apiserver.crt",
		"--tls-private-key-file=" + pki + "apiserver.key",
		"--kubelet-client-certificate=" + pki + "apiserver-kubelet-client.crt",
		"--kubelet-client-key=" + pki + "apiserver-kubelet-client.key",
		"--kubelet-preferred-address-types=InternalIP",
		"--service-account-issuer=" + tokenIssuer,
		"--service-account-key-file=" + pki + "sa.pub",
		"--service-account-signing-key-file=" + pki + "sa.key",
		"--requestheader-client-ca-file=" + pki + "front-proxy-ca.crt",
		"--requestheader-allowed-names=front-proxy-client",
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + pki + "front-proxy-client.crt",
		"--proxy-client-key-file=" + pki + "front-proxy-client.key",
	}
}

func (n *node) createClusterObjects() error {
	return n.run("kubectl", "create", "--validate=false", "--filename="+n.config("cluster.yaml"))
}

func (n *node) startControllers() error {
	common := []string{
		"--kubeconfig=" + n.Kubeconfig(), "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=1000",
	}
	return errors.Join(
		n.start("kube-scheduler", common...),
		n.start("kube-controller-manager", append(slices.Concat(common, n.podRangeFlags()),
			"--node-monitor-grace-period="+nodeGrace,
			"--root-ca-file="+n.shared("pki", "ca.crt"),
			"--service-account-private-key-file="+n.shared("pki", "sa.key"),
			"--cluster-signing-cert-file="+n.shared("pki", "ca.crt"),
			"--cluster-signing-key-file="+n.shared("pki", "ca.key"),
			// Otherwise the controller manager would create its default directory on the host.
			"--flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins")...),
	)
}

func (n *node) startVolumes() error {
	go volumes.Provisioner{API: n.api, Dir: volumesDir}.Run(n.ctx)
	return nil
}
