package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	"github.com/paddock-sandbox/paddock/internal/kube/release"
)

// Simulated nodes have this label and taint.
const (
	SimulatedLabel, SimulatedValue = "type", "kwok"
	SimulatedTaint                 = "kwok.x-k8s.io/node"
)

// HasNodes reports whether the cluster has any node of a kind.
func (c *Cluster) HasNodes(kind report.NodeKind) bool {
	return slices.ContainsFunc(c.Found.Nodes, func(n report.Nodes) bool { return n.Kind == kind })
}

// LacksMemorySleep says why sandboxes of a RuntimeClass would not keep their memory, or returns "".
func (c *Cluster) LacksMemorySleep(class string) string {
	switch {
	case !c.settings.MemorySleep:
		return "it needs a release with global.sleep.memory=true"
	case !c.hasMemorySleepNode:
		return "it needs a node with the label " + api.LabelMemorySleep + "=true"
	case c.settings.RuntimeKinds[cmp.Or(class, c.settings.DefaultClass)] != "gvisor":
		return "it needs a --runtime-class that is gVisor"
	default:
		return ""
	}
}

func (c *Cluster) discover(ctx context.Context) error {
	version, err := c.Clientset.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	if _, err := c.Clientset.Discovery().ServerResourcesForGroupVersion(extensions.GroupVersion.String()); err != nil {
		return fmt.Errorf("it must serve %s; install Paddock or agent-sandbox: %w", extensions.GroupVersion, err)
	}
	c.Found = report.Subject{Name: "other", Kubernetes: version.GitVersion}
	deployments, err := c.Clientset.AppsV1().Deployments(c.SystemNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, deployment := range deployments.Items {
		container := deployment.Spec.Template.Spec.Containers[0]
		c.Found.Components = append(c.Found.Components, report.Component{Name: deployment.Name, Image: container.Image, Args: container.Args})
		if deployment.Labels[api.LabelComponent] == "controller" {
			c.Found.Name, c.settings = report.Paddock, release.SettingsOf(container)
		}
	}
	return c.findNodes(ctx)
}

func (c *Cluster) findNodes(ctx context.Context) error {
	nodes, err := c.Clientset.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	index := map[report.Nodes]int{}
	for _, node := range nodes.Items {
		group := report.Nodes{
			Kind: report.Real, Cores: node.Status.Capacity.Cpu().Value(), MemoryMiB: node.Status.Capacity.Memory().Value() >> 20,
			Kubelet: node.Status.NodeInfo.KubeletVersion, ContainerRuntime: node.Status.NodeInfo.ContainerRuntimeVersion,
		}
		if node.Labels[SimulatedLabel] == SimulatedValue {
			group.Kind = report.Simulated
			c.simulatedNodes = append(c.simulatedNodes, node.Name)
			c.SimulatedRoom += int(node.Status.Allocatable.Pods().Value())
		}
		c.hasMemorySleepNode = c.hasMemorySleepNode || node.Labels[api.LabelMemorySleep] == "true"
		if _, seen := index[group]; !seen {
			index[group] = len(c.Found.Nodes)
			c.Found.Nodes = append(c.Found.Nodes, group)
		}
		c.Found.Nodes[index[group]].Count++
	}
	return nil
}
