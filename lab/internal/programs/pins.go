package programs

import "github.com/paddock-sandbox/paddock/internal/build/image"

// KubernetesVersion must agree with lab/programs/kubernetes/go.mod.
const KubernetesVersion = "1.34.3"

// condaPackages are conda-forge's prebuilt versions of the programs in slowModules.
var condaPackages = []string{
	"kubernetes-server=" + KubernetesVersion,
	"kubernetes-node=" + KubernetesVersion,
	"kubernetes-client=" + KubernetesVersion,
	"kubernetes-helm=4.2.0",
	"runc=1.4.1",
	"cni-plugins=1.3.0",
	"coredns=1.8.4",
}

// storePackage is the S3 store for snapshots.
const storePackage = "seaweedfs=4.18"

// gatewayPackage implements the Gateway API.
const gatewayPackage = "traefik=3.7.1"

// nodePackage and httpxPackage go into the Node.js image.
const nodePackage, httpxPackage = "nodejs=24", "httpx==0.28.1"

// chartsPackages go into the code interpreter's image, for the tests of E2B's plot data (not of Helm charts).
var chartsPackages = []string{
	"annotated-types==0.9.0", "e2b-charts==1.1.0", "pydantic==2.14.4",
	"pydantic_core==2.50.5", "typing-inspection==0.4.5", "typing_extensions==4.16.0",
}

const withoutExtraSnapshotters = "no_btrfs,no_devmapper,no_zfs"

// modules are always built from source. Those in lab/programs pin the libraries that they share with Paddock to
// Paddock's versions, so that each library is compiled only once. gVisor shares none, so it is built first, at the same
// time as Paddock.
var modules = []module{
	{
		name: "gvisor", pin: image.GVisorPin, programs: image.GVisorPrograms,
		// The shim fails unless it may lower its OOM score, which needs CAP_SYS_RESOURCE.
		patch: patch{file: "gvisor.dev/gvisor/pkg/shim/v1/manager.go", from: "oomScoreMax = -999", to: "oomScoreMax = 0"},
	},
	{name: "etcd", api: true, programs: map[string]string{"etcd": "go.etcd.io/etcd/server/v3"}},
	{name: "containerd", tags: withoutExtraSnapshotters, noInlining: "github.com/containerd/...", programs: map[string]string{
		"containerd":              "github.com/containerd/containerd/v2/cmd/containerd",
		"containerd-shim-runc-v2": "github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2",
		"ctr":                     "github.com/containerd/containerd/v2/cmd/ctr",
	}},
	{name: "kube-router", programs: map[string]string{"kube-router": "."}},
}

const (
	kubernetesStamp    = "-X k8s.io/component-base/version.gitVersion=v" + KubernetesVersion
	kubernetesPackages = "k8s.io/..."
)

// slowModules are built from source only where there is no micromamba.
var slowModules = []module{
	{name: "kubernetes", api: true, ldflags: kubernetesStamp, noInlining: kubernetesPackages, programs: map[string]string{
		"kube-apiserver":          "k8s.io/kubernetes/cmd/kube-apiserver",
		"kube-controller-manager": "k8s.io/kubernetes/cmd/kube-controller-manager",
		"kubectl":                 "k8s.io/kubernetes/cmd/kubectl",
	}},
	{name: "helm", api: true, noInlining: kubernetesPackages, programs: map[string]string{"helm": "helm.sh/helm/v4/cmd/helm"}},
	{name: "kubernetes", ldflags: kubernetesStamp, noInlining: kubernetesPackages, programs: map[string]string{
		"kube-proxy":     "k8s.io/kubernetes/cmd/kube-proxy",
		"kube-scheduler": "k8s.io/kubernetes/cmd/kube-scheduler",
		"kubeadm":        "k8s.io/kubernetes/cmd/kubeadm",
		"kubelet":        "k8s.io/kubernetes/cmd/kubelet",
	}},
	{name: "runc", cgo: true, tags: "seccomp", programs: map[string]string{"runc": "github.com/opencontainers/runc"}},
	{name: "cni", programs: map[string]string{
		"cni/bridge":     "github.com/containernetworking/plugins/plugins/main/bridge",
		"cni/host-local": "github.com/containernetworking/plugins/plugins/ipam/host-local",
		"cni/loopback":   "github.com/containernetworking/plugins/plugins/main/loopback",
	}},
	{name: "coredns", noInlining: kubernetesPackages, programs: map[string]string{"coredns": "github.com/coredns/coredns"}},
}

// ciliumVersion must agree with lab/programs/cilium/go.mod.
const ciliumVersion = "1.20.5"

// cilium is built only for labs that ask for it, since it takes longer than all the rest.
var cilium = module{
	name: "cilium", ldflags: "-X github.com/cilium/cilium/pkg/version.ciliumVersion=" + ciliumVersion,
	programs: map[string]string{
		"cilium-agent":   "github.com/cilium/cilium/daemon",
		"cni/cilium-cni": "github.com/cilium/cilium/plugins/cilium-cni",
	},
}
