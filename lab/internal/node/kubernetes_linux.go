package node

import (
	"errors"
	"slices"

	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

const etcdURL = "http://127.0.0.1:2379"

func (n *node) startAPIServer() error {
	pki := n.path("pki") + "/"
	if err := errors.Join(
		n.start("etcd", "--data-dir="+n.path("etcd"), "--unsafe-no-fsync", "--log-level=warn",
			"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL),
		n.start("kube-apiserver",
			"--etcd-servers="+etcdURL,
			"--advertise-address="+nodeIP,
			"--service-cluster-ip-range="+serviceCIDR,
			"--authorization-mode=Node,RBAC",
			"--enable-admission-plugins=NodeRestriction",
			"--allow-privileged",
			// The conformance suite's self-test breaks the lab with mutating policies.
			"--feature-gates=ImageVolume=true,MutatingAdmissionPolicy=true",
			"--runtime-config=admissionregistration.k8s.io/v1beta1=true",
			"--client-ca-file="+pki+"ca.crt",
			"--tls-cert-file="+pki+"apiserver.crt",
			"--tls-private-key-file="+pki+"apiserver.key",
			"--kubelet-client-certificate="+pki+"apiserver-kubelet-client.crt",
			"--kubelet-client-key="+pki+"apiserver-kubelet-client.key",
			"--kubelet-preferred-address-types=InternalIP",
			"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
			"--service-account-key-file="+pki+"sa.pub",
			"--service-account-signing-key-file="+pki+"sa.key",
			"--requestheader-client-ca-file="+pki+"front-proxy-ca.crt",
			"--requestheader-allowed-names=front-proxy-client",
			"--requestheader-username-headers=X-Remote-User",
			"--requestheader-group-headers=X-Remote-Group",
			"--requestheader-extra-headers-prefix=X-Remote-Extra-",
			"--proxy-client-cert-file="+pki+"front-proxy-client.crt",
			"--proxy-client-key-file="+pki+"front-proxy-client.key"),
	); err != nil {
		return err
	}
	if err := n.await("/readyz"); err != nil {
		return err
	}
	return n.run("kubectl", "create", "--validate=false", "--filename="+n.config("cluster.yaml"))
}

func (n *node) startControllers() error {
	common := []string{"--kubeconfig=" + n.Kubeconfig(), "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"}
	return errors.Join(
		n.start("kube-scheduler", common...),
		n.start("kube-controller-manager", append(slices.Concat(common, n.podRangeFlags()),
			"--root-ca-file="+n.path("pki", "ca.crt"),
			"--service-account-private-key-file="+n.path("pki", "sa.key"),
			"--cluster-signing-cert-file="+n.path("pki", "ca.crt"),
			"--cluster-signing-key-file="+n.path("pki", "ca.key"),
			// The default is a directory of the host's, which would be created.
			"--flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins")...),
	)
}

func (n *node) startKubelet() error {
	if err := errors.Join(n.installCNI(), n.start("containerd", "--config="+n.config("containerd.toml"))); err != nil {
		return err
	}
	// The kubelet ends if the runtime is not there yet.
	if err := run.Until(n.ctx, bootTimeout, func() error { return n.run("ctr", "version") }); err != nil {
		return err
	}
	if err := n.start("kubelet", "--config="+n.config("kubelet.yaml"), "--kubeconfig="+n.path("kubelet.conf"), "--node-ip="+nodeIP); err != nil {
		return err
	}
	return n.await("/api/v1/nodes/" + nodeName)
}
