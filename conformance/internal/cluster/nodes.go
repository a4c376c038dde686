package cluster

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/conformance/internal/report"
	"github.com/paddock-sandbox/paddock/internal/kube/nodepick"
)

// sample names the nodes to test for a RuntimeClass. The field of counts all the nodes that can run its pods.
type sample struct {
	names []string
	of    int
}

func (c *Cluster) sampleNodes(ctx context.Context, nodes []corev1.Node) error {
	classes, err := c.Clientset.NodeV1().RuntimeClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	c.samples = map[string]sample{}
	for _, class := range append(classes.Items, nodev1.RuntimeClass{}) {
		able := nodepick.For(nodes, &class)
		c.samples[class.Name] = sample{nodepick.Sample(able, c.MaxNodes), len(able)}
	}
	tested, _ := c.Classes(AnyRuntime)
	for _, class := range tested {
		names, leftOut := c.Nodes(class)
		c.Found.Coverage = append(c.Found.Coverage, report.Coverage{RuntimeClass: class, Nodes: names, Of: len(names) + leftOut})
	}
	return nil
}

// Nodes returns the nodes to test for a RuntimeClass, or for the default class if class is "". It also counts the
// suitable nodes that --max-nodes leaves out.
func (c *Cluster) Nodes(class string) (names []string, leftOut int) {
	chosen := c.samples[cmp.Or(class, c.defaultClass)]
	return chosen.names, chosen.of - len(chosen.names)
}
