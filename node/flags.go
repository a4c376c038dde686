package node

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock-sandbox/paddock/node/internal/bucket"
	"github.com/paddock-sandbox/paddock/node/internal/sleep"
)

type options struct {
	seccomp                      bool
	seccompSource, seccompTarget string
	probeAddress                 string

	node, kubeconfig string
	runsc, runscRoot string

	fileSleep, memorySleep bool
	namespace              string
	address                netip.Addr
	stateDir, kubeletPods  string
	limits                 sleep.Limits
	store                  bucket.Config

	detection detectionOptions
}

func parseFlags(args []string) (options, error) {
	var o options
	maxSize := resource.QuantityValue{Quantity: resource.MustParse("8Gi")}
	share := resource.QuantityValue{Quantity: resource.MustParse("32Gi")}
	flags := flag.NewFlagSet("paddock-node", flag.ContinueOnError)
	flags.BoolVar(&o.seccomp, "seccomp", true, "put the release's seccomp profiles on the node")
	flags.StringVar(&o.seccompSource, "seccomp-source", "/etc/paddock/seccomp", "the folder that holds the release's seccomp profiles")
	flags.StringVar(&o.seccompTarget, "seccomp-target", "/host/seccomp", "where the node's <kubelet root>/seccomp/paddock is mounted")
	flags.StringVar(&o.probeAddress, "probe-address", ":8081", "where to serve /healthz, /readyz and /metrics")
	flags.StringVar(&o.node, "node", "", "the name of this node")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig file; by default the pod's service account")
	flags.StringVar(&o.runsc, "runsc", "/host/runsc/runsc", "where the node's runsc is mounted")
	flags.StringVar(&o.runscRoot, "runsc-root", "/run/containerd/runsc/k8s.io",
		"runsc's state folder, mounted at the path that it has on the node")
	flags.BoolVar(&o.fileSleep, "file-sleep", false, "save and restore sandboxes' files, through their guests")
	flags.BoolVar(&o.memorySleep, "memory-sleep", false, "save and restore the memory of gVisor sandboxes too")
	flags.StringVar(&o.namespace, "namespace", "", "the release's namespace, which has the agents' adverts")
	flags.TextVar(&o.address, "address", netip.Addr{}, "the IP address at which other nodes' agents reach this one")
	flags.StringVar(&o.kubeletPods, "kubelet-pods", "/host/pods", "where the node's <kubelet root>/pods is mounted, for memory sleep")
	flags.StringVar(&o.stateDir, "state-dir", "/host/state",
		"where the folder of the wrapper, its tickets and the snapshots is mounted")
	flags.Var(&maxSize, "snapshot-max-size", "the largest snapshot")
	flags.Var(&share, "snapshot-max-per-namespace", "how much of the disk one namespace's snapshots may take")
	flags.IntVar(&o.limits.MinFreePercent, "snapshot-min-free-percent", 20, "how much of the disk snapshots must leave free")
	flags.StringVar(&o.store.Endpoint, "store-endpoint", "", "URL of an S3-compatible store for snapshots; none when empty")
	flags.StringVar(&o.store.Bucket, "store-bucket", "", "the store's bucket")
	flags.StringVar(&o.store.Prefix, "store-prefix", "paddock", "what the objects' names start with")
	flags.StringVar(&o.store.Region, "store-region", "", "the store's region")
	flags.StringVar(&o.store.STSEndpoint, "store-sts-endpoint", "",
		"where to exchange the pod's token for temporary credentials; by default at AWS")
	flags.StringVar(&o.store.SecretDir, "store-secret-dir", "/etc/paddock/store", "the folder that holds the store's Secret")
	flags.BoolVar(&o.detection.gvisor, "watch-gvisor", false, "match what happens inside gVisor sandboxes against rules")
	flags.StringVar(&o.detection.rulesFile, "rules", "", "a file that amends and adds to those rules")
	flags.StringVar(&o.detection.falcoAddress, "falco-address", "", "where to take Falco's HTTP output; nowhere when empty")
	flags.StringVar(&o.detection.falcoDir, "falco-dir", "/host/falco-credential", "where the folder for Falco's credential is mounted")
	flags.StringVar(&o.detection.falcoHost, "falco-host", "localhost", "the name by which Falco reaches --falco-address")
	flags.StringVar(&o.detection.falcoSocket, "falco-socket", "", "the Unix socket of Falco's gRPC output; none when empty")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch o.limits.MaxBytes, o.limits.NamespaceBytes = maxSize.Value(), share.Value(); {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; paddock-node takes only flags", flags.Arg(0))
	case o.watchesCluster() && o.node == "":
		return o, errors.New("--node is not set: name the node that this agent runs on")
	case o.sleeps() && (o.namespace == "" || !o.address.IsValid()):
		return o, errors.New("saving sandboxes needs --namespace and --address: give the release's namespace and this pod's IP address")
	case o.limits.MaxBytes <= 0 || o.limits.NamespaceBytes <= 0 || o.limits.MinFreePercent < 0 || o.limits.MinFreePercent > 99:
		return o, errors.New("--snapshot-max-size and --snapshot-max-per-namespace must be positive, and --snapshot-min-free-percent from 0 to 99")
	}
	return o, nil
}

// watchesCluster is false for an agent that only installs profiles, which needs no credentials.
func (o options) watchesCluster() bool { return o.sleeps() || o.detection.enabled() }

func (o options) sleeps() bool { return o.fileSleep || o.memorySleep }
