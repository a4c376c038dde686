// Package imagevolume finds out whether the cluster's pods can mount an image as a volume.
package imagevolume

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// recheck lets the answer follow upgrades and new nodes.
const recheck = time.Minute

var (
	// Image volumes are on by default from this version, for the API server and kubelets alike.
	firstKubernetes = version.MajorMinor(1, 35)
	firstRuntime    = map[string]*version.Version{"containerd": version.MajorMinor(2, 1), "cri-o": version.MajorMinor(1, 33)}
)

// Detector answers from the versions of the API server and of every node.
type Detector struct {
	Nodes  client.Reader
	Server discovery.ServerVersionInterface

	mu        sync.Mutex
	checkedAt time.Time
	supported bool
}

// Supported is false when in doubt: the alternative, an init container, works everywhere.
func (d *Detector) Supported(ctx context.Context) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.checkedAt) < recheck {
		return d.supported
	}
	var nodes corev1.NodeList
	server, err := d.Server.ServerVersion()
	d.checkedAt = time.Now()
	d.supported = err == nil && d.Nodes.List(ctx, &nodes) == nil && supports(server.GitVersion, nodes.Items)
	return d.supported
}

func supports(server string, nodes []corev1.Node) bool {
	return atLeast(server, firstKubernetes) && len(nodes) > 0 && !slices.ContainsFunc(nodes, func(node corev1.Node) bool {
		info := node.Status.NodeInfo
		runtime, runtimeVersion, _ := strings.Cut(info.ContainerRuntimeVersion, "://")
		return !atLeast(info.KubeletVersion, firstKubernetes) || !atLeast(runtimeVersion, firstRuntime[runtime])
	})
}

func atLeast(text string, least *version.Version) bool {
	parsed, err := version.ParseGeneric(text)
	return err == nil && least != nil && parsed.AtLeast(least)
}
